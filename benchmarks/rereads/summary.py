"""The records as Markdown tables, and against their targets."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import sem, t

from benchmarks.rereads.cells import ANNOTATION, OFFSET, TWIN, WEAK
from benchmarks.rereads.pooling import TRAINING
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record
from benchmarks.verdicts.targets import Target

Records = Mapping[str, list[Record]]
Line = tuple[str, str, str, str]  # a target, its goal, what was measured and the outcome


def table(title: str, head: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (head, *rows)]
    return (
        "\n".join([f"### {title}", "", lines[0], "|---" * len(head) + "|", *lines[1:], "", ""])
        if rows
        else ""
    )


def _mean(records: Sequence[Record], key: str) -> float:
    return float(np.mean([record[key] for record in records]))


def _ratio(records: Sequence[Record], key: str) -> float:
    return _mean(records, "width") / _mean(records, key)


def _removed(records: Sequence[Record], key: str, labels: str) -> float:
    """The share of the gap that goes. A run that overshoots leaves a gap too, and a refusal leaves it all."""
    left = [abs(r[key][labels] / r[key]["raw"]) if r[key] and r[key]["raw"] else 1.0 for r in records]
    return 1 - float(np.mean(left))


def targets(records: Records) -> list[Line]:
    rates = [
        Target(f"right verdict: {name}", goal, False, Rate.of(records[name], "right"))
        for name, goal in ((OFFSET, 0.95), (TWIN, 0.95), (WEAK, 0.9))
        if name in records
    ]
    every = [record for own in records.values() for record in own]
    worst = min(records, key=lambda name: Rate.of(records[name], "covered").value)
    rates += [
        Target("interval holds the true gap, overall", 0.93, False, Rate.of(every, "covered")),
        Target(f"the same, worst cell ({worst})", 0.93, False, Rate.of(records[worst], "covered")),
    ]
    lines = [(one.name, f"≥ {100 * one.goal:g}", str(one.rate), one.outcome) for one in rates]
    ratio = float(np.mean([_ratio(own, "plain_width") for own in records.values()]))
    lines += [
        (
            "width over a plain sample's, mean of the cells",
            "≤ 1",
            f"{ratio:.2f}",
            "met" if ratio <= 1 else "missed",
        )
    ]
    if ANNOTATION in records:
        removed = min(_removed(records[ANNOTATION], "aligned", labels) for labels in ("hard", "soft"))
        outcome = "met" if removed >= 0.8 else "missed"
        lines += [(f"gap removed by aligned labels: {ANNOTATION}", "≥ 80", f"{100 * removed:.1f}", outcome)]
    return lines


def rereads(records: Records) -> str:
    head = (
        "cell",
        "true gap",
        "right without",
        "right with",
        "holds the gap",
        "plain: holds",
        "width / plain",
        "width / forecast",
    )
    rows = [
        (
            name,
            f"{own[0]['gap']:+.2f}",
            *(
                f"{100 * Rate.of(own, key).value:g}"
                for key in ("right_before", "right", "covered", "plain_covered")
            ),
            *(f"{_ratio(own, key):.2f}" for key in ("plain_width", "forecast_width")),
        )
        for name, own in records.items()
    ]
    lost = Rate.of((r for own in records.values() for r in own if r["gap"] and r["right_before"]), "lost")
    return (
        table("100 re-reads", head, rows)
        + f"Re-reads wrongly overturned a real gap in {lost} of the runs that had found it.\n\n"
    )


def aligning(records: Records) -> str:
    head = ("cell", "gap removed", "with re-reads", "error: raw", "aligned", "with re-reads")
    rows = []
    for name, own in records.items():
        if abs(own[0]["gap"]) >= 0.1:
            keys = ("aligned", "aligned_after")
            raw = _mean([done for r in own for key in keys if (done := r[key])], "raw_error")
            errors = [np.mean([r[key]["error"] if r[key] else raw for r in own]) for key in keys]
            removed = [
                f"{100 * _removed(own, key, 'hard'):.0f}" if any(r[key] for r in own) else "refused"
                for key in keys
            ]
            rows.append((name, *removed, *(f"{error:.3f}" for error in (raw, *errors))))
    return table("Aligned labels", head, rows)


def pooling(records: Records) -> str:
    """Each gain is paired by run, with a t interval."""
    rows = []
    for name, own in records.items():
        for measure in ("accuracy", "auroc"):
            alone, *others = (100 * np.array([record[way][measure] for record in own]) for way in TRAINING)
            gains = [other - alone for other in others]
            half = (
                t.ppf(0.975, len(own) - 1) * sem(gains, axis=1)
                if len(own) > 1
                else np.full(len(gains), np.nan)
            )
            cells = (f"{gain.mean():+.1f} ± {h:.1f}" for gain, h in zip(gains, half, strict=True))
            rows.append((name, measure.replace("auroc", "AUROC"), f"{alone.mean():.1f}", *cells))
    return table(
        "Training on the knees: the gain over A alone, in points", ("setting", "measure", *TRAINING), rows
    )
