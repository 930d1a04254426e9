"""A diagnosis as plain data, in the shape that schema.json publishes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from annoshift.core.evidence import Allowance, Estimate, Evidence, Labels
from annoshift.core.rereaders import Rereaders, Ungradable
from annoshift.core.result import (
    Annotation,
    Contrast,
    Correction,
    FindingResults,
    ManyResults,
    Reread,
    Result,
    Standard,
)
from annoshift.questions.diagnose.metrics import DIRECTIONS, MEASURES
from annoshift.questions.diagnose.prose import scanner
from annoshift.questions.diagnose.prose.advice import rereads_to_settle
from annoshift.questions.diagnose.prose.answer import answer
from annoshift.report.json import SCHEMA, part_of


def of_many(result: ManyResults, lines: list[str]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "reference": result.reference,
        "answer": lines,
        "scatter": result.scatter and result.scatter.sd,
        "comparisons": {name: of_two(one) for name, one in result.comparisons.items()},
        "warnings": result.warnings,
        "guesses": [asdict(guess) for guess in result.guesses],
        "settings": result.settings,
    }


def of_findings(result: FindingResults, lines: list[str]) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "answer": lines,
        "findings": {name: of_two(one) for name, one in result.findings.items()},
        "warnings": result.warnings,
        "guesses": [asdict(guess) for guess in result.guesses],
        "settings": result.settings,
    }


def _subgroups(result: Result) -> dict[str, Any]:
    """Absent unless there are subgroups. A repeated diagnosis leaves them to the first."""
    if result.by is None or result.correction:
        return {}
    by = result.by
    return {
        "by": {"column": by.column, "asked": by.asked, "differ": by.apart is not None, "apart": by.apart},
        "subgroups": {name: of_two(one) for name, one in by.each.items()},
    }


def of_two(result: Result) -> dict[str, Any]:
    evidence = result.evidence
    transfer, final = evidence.transfer, result.final.evidence
    by_model = result.annotation.basis == "model"
    return {
        "schema": SCHEMA,
        "domains": {
            side: {"name": size.name, "rows": size.rows, "groups": size.groups}
            for side, size in (("a", result.a), ("b", result.b))
        },
        "verdict": result.verdict,
        "reason": result.reason,
        "answer": answer(result),
        "annotation": _annotation(result.annotation),
        "bounds": result.bounds and result.bounds._asdict(),
        "allowance": _allowance(final.allowance) if by_model and final.allowance else None,
        "measured": result.measured,
        "tolerance": result.tolerance,
        "undecided": result.undecided,
        "rereads_needed": rereads_to_settle(result),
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
        "correction": result.correction and _correction(result.correction),
        "harmonised": result.harmonised and of_two(result.harmonised),
        **scanner.to_dict(result),
        **_subgroups(result),
        "reread": result.reread and _reread(result.reread),
        "standard": result.standard and _standard(result.standard),
        "warnings": result.warnings,
        "guesses": [asdict(guess) for guess in result.guesses],
        "settings": result.settings,
    }


def _annotation(annotation: Annotation) -> dict[str, Any]:
    return {
        **{key: getattr(annotation, key) for key in ("status", "kind", "low", "high", "unit", "basis")},
        "parts": [part_of(part) for part in annotation.parts],
        "exchanged": [{"a": a, "b": b} for a, b in annotation.exchanged],
    }


def _allowance(allowance: Allowance) -> dict[str, float | None]:
    return {name: getattr(allowance, name) for name in ("tau", "size", "scatter", "offset")}


def _correction(done: Correction) -> dict[str, Any]:
    images = {"images": asdict(done.images)} if done.images else {}
    return {"dropped": done.dropped, "blanked": done.blanked, **images}


def _reread(reread: Reread) -> dict[str, Any]:
    return {
        "outcome": reread.outcome,
        "cases": reread.cases,
        "groups": reread.patients,
        "weighted": reread.weighted,
        "controls": reread.controls,
        "against": "a" if reread.direct else "reader",
        "same_reader": reread.vouched,
        "settled": reread.settled,
        "looks": reread.looks,
        "next": reread.next and {"cases": reread.next.cases, "chance": reread.next.chance},
        **_estimates(reread, _REREAD_KEYS),
        "ungradable": reread.ungradable and _ungradable(reread.ungradable),
        "readers": reread.readers and _readers(reread.readers),
        "before": {"verdict": reread.verdict_before, "annotation": _annotation(reread.before)},
    }


def _ungradable(found: Ungradable) -> dict[str, Any]:
    counts = {"cases": found.cases, "share": found.share, "reasons": found.reasons}
    return counts | _estimates(found, ("gap_without",))


def _readers(readers: Rereaders) -> dict[str, Any]:
    return {
        "each": [{"name": one.name, "cases": one.cases, **_estimates(one, ("gap",))} for one in readers.each],
        "shared": readers.shared,
        "differ": readers.differ,
        **_estimates(readers, ("agreement", "kappa")),
    }


def _standard(standard: Standard) -> dict[str, Any]:
    def contrast(own: Contrast) -> dict[str, Any]:
        return _estimates(own, ("a", "b", "difference"))

    parts = [
        {
            "name": own.part.name,
            "levels": own.part.levels,
            "sensitivity": contrast(own.sensitivity),
            "specificity": contrast(own.specificity),
        }
        for own in standard.parts
    ]
    return {
        "cases": {"a": standard.cases_a, "b": standard.cases_b},
        "differs": standard.differs,
        "parts": parts,
    }


_REREAD_KEYS = ("gap", "against_reader", "reader_offset", "disagreement", "control_disagreement", "case_mix")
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
