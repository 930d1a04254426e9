"""MLflow runs, and corrections, as files that DVC tracks.

A stage that DVC skips logs nothing, so a teammate who pulls would have an empty store. Each stage therefore
also writes its runs to a file, without run ids, from which the missing ones are replayed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from annoshift.core.scanner import Match
from annoshift.study.storage import fingerprint, read_json, write_json
from annoshift.tracking import Run, Store

TRAINING = "-training"  # the suffix of the experiment that holds the runs of the steps


def opened_store() -> tuple[Store, str]:
    """The store and the steps' experiment, once the runs that a kill left open are marked."""
    store = Store()
    steps = store.experiment(TRAINING)
    store.end_abandoned([steps, store.experiment()])
    return store, steps


def sealed(run: Run) -> Run:
    """The run, fingerprinted by all that it holds."""
    children = [child.fingerprint for child in run.children]
    return replace(run, fingerprint=fingerprint(run.name, run.params, run.metrics, run.tags, children))


def as_fields(run: Run) -> dict[str, Any]:
    files = [Path(file).as_posix() for file in run.artifacts]
    return asdict(run) | {"artifacts": files, "children": list(map(as_fields, run.children))}


def from_fields(fields: Mapping[str, Any]) -> Run:
    return Run(**{**fields, "children": list(map(from_fields, fields["children"]))})


def write_runs(path: Path, runs: Mapping[str, Run]) -> None:
    write_json(path, {role: as_fields(run) for role, run in runs.items()})


def read_runs(path: Path) -> dict[str, Run]:
    return {role: from_fields(fields) for role, fields in read_json(path).items()}


def write_match(path: Path, match: Match | None, tried: bool) -> None:
    write_json(path, {"tried": tried, "match": match and asdict(match)})


def read_match(path: Path) -> tuple[Match | None, bool]:
    """The estimate, and whether it was close enough to train on."""
    stored = read_json(path)
    return stored["match"] and Match.from_dict(stored["match"]), stored["tried"]
