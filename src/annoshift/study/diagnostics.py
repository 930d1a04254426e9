"""A condition's diagnostics as an MLflow run, and back. They are summary numbers: no patient's row."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from annoshift.core.evidence import Evidence
from annoshift.core.result import DomainSize, Result
from annoshift.core.rules import Rules
from annoshift.core.scale import BINARY
from annoshift.core.scanner import Match
from annoshift.engine.verdict.conclude import result_of
from annoshift.inputs.image.scanner.correction import judge_results
from annoshift.tracking import Run
from annoshift.util.errors import InputError

_OTHERS = "diagnostics."  # starts the tags that hold, as JSON, what is no number


@dataclass(frozen=True)
class Diagnostics:
    """All that a condition's verdict is made from."""

    a: DomainSize
    b: DomainSize
    evidence: Evidence
    match: Match | None = None  # where a correction was looked for
    corrected: Evidence | None = None  # on the matched images, if those were worth training on
    erases_case_mix: bool = False

    def decide(self) -> Result:
        def untried(evidence: Evidence) -> Result:
            return result_of(evidence, self.a, self.b, BINARY, Rules(), "not_tried")

        before, after = untried(self.evidence), untried(self.corrected) if self.corrected else None
        if before.verdict != "acquisition" or self.match is None:
            return before
        return judge_results(before, self.match, after, lambda: self.erases_case_mix)

    def logged(self) -> tuple[dict[str, float], dict[str, str]]:
        """Metrics, such as `evidence.gap.low`, and tags."""
        metrics, others = dict[str, float](), dict[str, dict[str, Any]]()
        for name, value in _leaves(asdict(self)):
            if isinstance(value, int | float):
                metrics[name] = float(value)
            else:
                others.setdefault(_OTHERS + name.partition(".")[0], {})[name] = value
        return metrics, {tag: json.dumps(values) for tag, values in others.items()}

    @classmethod
    def of(cls, run: Run) -> Diagnostics:
        leaves: dict[str, Any] = dict(run.metrics)
        for tag, text in run.tags.items():
            leaves |= json.loads(text) if tag.startswith(_OTHERS) else {}
        try:
            return TypeAdapter(cls).validate_python(_nested(leaves))
        except ValidationError:
            raise InputError(
                f"The MLflow run {run.name!r} lacks some metrics. Delete it, and it is logged again."
            ) from None


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each value under its dotted path, in which a list's items are `_0`, `_1` and so on."""
    if value and isinstance(value, tuple | list):
        value = {f"_{at}": item for at, item in enumerate(value)}
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield ".".join(path), value


def _nested(leaves: dict[str, Any]) -> Any:
    """The inverse of `_leaves`."""
    if "" in leaves:
        return leaves[""]
    branches: dict[str, dict[str, Any]] = {}
    for name, value in sorted(leaves.items()):
        first, _, rest = name.partition(".")
        branches.setdefault(first, {})[rest] = value
    nested = {key: _nested(branch) for key, branch in branches.items()}
    return [nested[f"_{at}"] for at in range(len(nested))] if "_0" in nested else nested
