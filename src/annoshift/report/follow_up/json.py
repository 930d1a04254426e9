"""As plain data, in the shapes that schema.json calls `raters` and `drift`."""

import json
from dataclasses import asdict
from typing import Any

from annoshift.core.drift import Change, DriftResult, Period
from annoshift.core.raters import Rater, RaterResults, Standing
from annoshift.report.follow_up.text import outline
from annoshift.report.json import SCHEMA, part_of
from annoshift.report.plain import plain


def to_dict(result: RaterResults | DriftResult) -> dict[str, Any]:
    return dict(
        plain(
            {
                "schema": SCHEMA,
                "answer": outline(result).answer,
                "undecided": result.undecided,
                "unit": result.scale.unit,
                "labels": {"kind": result.scale.kind, "levels": result.scale.levels},
                "confidence_level": result.confidence_level,
                **(_of_raters(result) if isinstance(result, RaterResults) else _of_drift(result)),
                "warnings": result.warnings,
                "guesses": [asdict(guess) for guess in result.guesses],
                "settings": result.settings,
            }
        )
    )


def render(result: RaterResults | DriftResult) -> str:
    return json.dumps(to_dict(result), indent=1, allow_nan=False) + "\n"


def _of_raters(result: RaterResults) -> dict[str, Any]:
    return {
        "reference": result.reference,
        "tolerance": result.tolerance if result.scale.ordered else None,
        "cases": result.cases,
        "flagged": result.flagged,
        "raters": {name: _rater(one) for name, one in result.raters.items()},
        "second_look": [asdict(doubt) for doubt in result.second_look if result.show_cases],
    }


def _rater(one: Rater) -> dict[str, Any]:
    plainly = (
        "status",
        "kind",
        "undecided",
        "link",
        "team",
        "cases",
        "shared_cases",
        "mean_label",
        "noisier",
    )
    return {
        **_standing(one.standing),
        **{key: getattr(one, key) for key in plainly},
        "noise": one.noise and asdict(one.noise),
        "in_team": one.in_team and _standing(one.in_team),
    }


def _standing(standing: Standing | None) -> dict[str, Any]:
    gap = standing.gap if standing else None
    return {
        "gap": gap and gap.forward,
        "low": gap and gap.low,
        "high": gap and gap.high,
        "parts": [
            part_of(own) | {"gap": own.gap and own.gap.forward}
            for own in (standing.parts if standing else ())
        ],
    }


def _of_drift(result: DriftResult) -> dict[str, Any]:
    return {
        "period": result.step,
        "tolerance": result.overall.diagnosis.tolerance,
        "changes": list(map(_change, result.changes)),
        "other_changes": list(map(_change, result.other_changes)),
        "overall": _change(result.overall),
        "part": result.part,
        "scatter": result.scatter,
        "periods": list(map(_period, result.periods)),
    }


def _change(change: Change) -> dict[str, Any]:
    found = change.diagnosis
    return {
        **{
            key: getattr(change, key)
            for key in ("at", "low", "high", "earliest", "latest", "kind", "same_months")
        },
        "verdict": found.verdict,
        "reason": found.reason,
        "parts": list(map(part_of, found.annotation.parts)),
        "rows": {"before": found.a.rows, "after": found.b.rows},
    }


def _period(period: Period) -> dict[str, Any]:
    return {
        **{
            key: getattr(period, key)
            for key in ("start", "rows", "mean_label", "expected", "excess", "centre")
        },
        "limits": {"low": period.centre - period.reach, "high": period.centre + period.reach},
    }
