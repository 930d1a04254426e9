"""A result as plain data, in the shape that schema.json publishes."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from annoshift.evidence.findings import Estimate, Evidence, Labels, Part
from annoshift.metrics import DIRECTIONS, MEASURES
from annoshift.report.answer import answer
from annoshift.result import Comparisons, Diagnosis

SCHEMA = 1


def to_dict(result: Diagnosis | Comparisons) -> dict[str, Any]:
    return dict(plain(_of_many(result) if isinstance(result, Comparisons) else _of_two(result)))


def render(result: Diagnosis | Comparisons) -> str:
    """ASCII, so that it is the same JSON through any pipe."""
    return json.dumps(to_dict(result), indent=1, allow_nan=False) + "\n"


def schema() -> str:
    return files("annoshift.report").joinpath("schema.json").read_text(encoding="utf-8")


def plain(value: Any) -> Any:
    """Only what JSON has: null for a number that isn't finite, lists for other collections, else text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [plain(item) for item in value] if isinstance(value, Iterable) else str(value)


def _of_many(result: Comparisons) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "reference": result.reference,
        "answer": answer(result),
        "comparisons": {name: _of_two(one) for name, one in result.comparisons.items()},
        "warnings": result.warnings,
        "settings": result.settings,
    }


def _of_two(result: Diagnosis) -> dict[str, Any]:
    evidence, annotation, correction = result.evidence, result.annotation, result.correction
    transfer = evidence.transfer
    return {
        "schema": SCHEMA,
        "domains": {
            side: {"name": size.name, "rows": size.rows, "groups": size.groups}
            for side, size in (("a", result.a), ("b", result.b))
        },
        "verdict": result.verdict,
        "reason": result.reason,
        "answer": answer(result),
        "annotation": {
            **{key: getattr(annotation, key) for key in ("status", "kind", "low", "high", "unit", "basis")},
            "parts": [_part(part) for part in annotation.parts],
            "exchanged": [{"a": a, "b": b} for a, b in annotation.exchanged],
        },
        "confidence_level": result.confidence_level,
        "path": [{"question": question, "answer": given} for question, given in result.path],
        "inputs": {
            **_estimates(evidence.inputs, ("accuracy", "auroc", "linear_accuracy")),
            "unexplained": evidence.inputs.unexplained
            if evidence.inputs and evidence.inputs.excess
            else None,
        },
        "labels": {"kind": result.scale.kind, "levels": result.scale.levels, **_labels(evidence.labels)},
        "transfer": {way: _estimates(getattr(transfer, way, None), MEASURES) for way in DIRECTIONS},
        "net_direction_reverses": transfer.reverses if transfer else None,
        "severity": _severity(evidence),
        "paired": _paired(evidence),
        "columns": [{key: getattr(column, key) for key in _COLUMN_KEYS} for column in result.columns],
        "correction": correction and {"dropped": correction.dropped, "blanked": correction.blanked},
        "harmonised": result.harmonised and _of_two(result.harmonised),
        "warnings": result.warnings,
        "settings": result.settings,
    }


_COLUMN_KEYS = ("name", "distance", "unexplained", "predicts_label", "case_mix", "missing_a", "missing_b")


def _estimates(record: object, names: Iterable[str]) -> dict[str, Any]:
    """Each estimate's value under its name, and its ends under the same name in `intervals`."""
    found: dict[str, Estimate | None] = {name: getattr(record, name, None) for name in names}
    return {
        **{name: estimate and estimate.value for name, estimate in found.items()},
        "intervals": {name: estimate and (estimate.low, estimate.high) for name, estimate in found.items()},
    }


def _labels(labels: Labels) -> dict[str, Any]:
    shares = {"a": labels.a, "b": labels.b}
    found = {side: {level: share.value for level, share in own.items()} for side, own in shares.items()}
    means = _estimates(labels, ("mean_a", "mean_b", "difference"))
    for side, own in shares.items():
        means["intervals"][side] = {level: (share.low, share.high) for level, share in own.items()}
    return found | means


def _part(part: Part) -> dict[str, Any]:
    gap = part.gap
    return {
        "name": part.name,
        "levels": part.levels,
        "status": "not_identifiable" if gap is None else "detected" if gap.found else "not_detected",
        "kind": gap and gap.found,
        "low": gap and gap.low,
        "high": gap and gap.high,
    }


def _severity(evidence: Evidence) -> dict[str, Any] | None:
    if (severity := evidence.severity) is None:
        return None
    return {
        "auroc": severity.auroc,
        **_estimates(severity, ("mean_shift", "log_spread", "slope_ratio")),
        "noisier": severity.noisier,
        "erasing_offset": severity.erasing_offset,
    }


def _paired(evidence: Evidence) -> dict[str, Any] | None:
    if (paired := evidence.paired) is None:
        return None
    return {"cases": paired.cases, **_estimates(paired, ("kappa",)), "confusion": paired.confusion}
