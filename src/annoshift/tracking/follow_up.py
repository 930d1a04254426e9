"""A result of `raters` or `drift` as MLflow runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from annoshift.tracking.diagnosis import log_with_texts
from annoshift.tracking.runs import Run

if TYPE_CHECKING:
    from annoshift.core.drift import DriftResult
    from annoshift.core.raters import Rater, RaterResults

_MOST_CHILDREN = 50


def log_follow_up(
    result: RaterResults | DriftResult, *, params: Mapping[str, Any], artifacts: Mapping[str, str]
) -> str:
    """Raters get a child run each, those who stand out first. Periods are the steps of curves."""
    from annoshift.core.raters import RaterResults

    run = _of_raters(result) if isinstance(result, RaterResults) else _of_drift(result)
    return log_with_texts(run, {**result.settings, **params}, artifacts)


def _known(**metrics: float | None) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items() if value is not None}


def _status(found: bool, undecided: bool) -> str:
    return "detected" if found else "not_identifiable" if undecided else "not_detected"


def _of_raters(result: RaterResults) -> Run:
    everyone = sorted(result.raters.values(), key=lambda one: (not one.kind, -one.cases))
    return Run(
        f"raters against {result.reference or 'the average rater'}",
        metrics=_known(
            raters=len(everyone),
            cases=result.cases,
            raters_flagged=len(result.flagged),
            raters_undecided=sum(one.undecided for one in everyone),
            raters_unlinked=sum(one.link is None for one in everyone),
            largest_gap=max((abs(one.gap) for one in everyone if one.gap is not None), default=None),
        ),
        tags={"kind": "raters", "annotation": _status(bool(result.flagged), result.undecided)},
        children=list(map(_of_rater, everyone[:_MOST_CHILDREN])),
    )


def _of_rater(one: Rater) -> Run:
    noise = one.noise.value if one.noise else None
    metrics = _known(gap=one.gap, bounds_low=one.low, bounds_high=one.high, noise=noise, cases=one.cases)
    return Run(one.name, {"rater": one.name}, metrics, {"kind": "rater", "annotation": one.status})


def _of_drift(result: DriftResult) -> Run:
    periods, tags = (
        result.periods,
        {"kind": "drift", "annotation": _status(bool(result.changes), result.undecided)},
    )
    metrics = _known(
        periods=len(periods),
        rows=sum(own.rows for own in periods),
        changes=len(result.changes),
        other_changes=len(result.other_changes),
        bounds_low=result.overall.low,
        bounds_high=result.overall.high,
    )
    for last in result.changes[-1:]:
        metrics |= _known(last_change_low=last.low, last_change_high=last.high)
        tags["last_change"] = str(last.at)
    return Run(
        f"drift from {periods[0].start} to {periods[-1].start}",
        {"period": result.step, "first_period": str(periods[0].start), "last_period": str(periods[-1].start)},
        metrics,
        tags,
        {
            f"period_{name}": [getattr(own, name) for own in periods]
            for name in ("excess", "mean_label", "expected")
        },
    )
