"""The targets, and the results as Markdown tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median

from benchmarks.images import cells as c
from benchmarks.images import skin
from benchmarks.images.scanners import BLUR, CONTRAST
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record
from benchmarks.verdicts.summary import Records, table
from benchmarks.verdicts.targets import Target


def _corrected(run: Record) -> bool:
    return run["verdict"] == "recoverable_acquisition"


def _claimed(run: Record) -> bool:
    return run["status"] == "detected"


def _recovered(run: Record) -> bool:
    found = run["difference"]
    return bool(found) and max(abs(found["blur"] / BLUR - 1), abs(found["contrast"] / CONTRAST - 1)) <= 0.15


def _safe(run: Record) -> bool:
    return run["verdict"].endswith("acquisition") and _holds(run) and not _claimed(run)


def _holds(run: Record) -> bool:
    return bool(run["covered"])


def _width(run: Record) -> float:
    return float(run["interval"][1] - run["interval"][0])


# The cell, what is counted, and the share of runs that must at least show it.
_GOALS: list[tuple[c.Cell | skin.Cell, str, Callable[[Record], bool], float]] = [
    (c.BLURRED, "`recoverable_acquisition`", _corrected, 1),
    (c.BLURRED, "both recovered within 15%", _recovered, 1),
    (c.BLURRED, "domain AUROC at most 0.60 after", lambda run: (run["auroc_after"] or 1) <= 0.6, 1),
    (c.GRADED, "annotation detected", _claimed, 0.9),
    (c.GRADED, "the interval holds the true gap", _holds, 0.9),
    (c.THINNED, "no annotation claimed", lambda run: not _claimed(run), 0.9),
    (c.MIXES, "corrected", _corrected, 0.8),
    *(
        (cell, "blamed on the scanner, with no claim, and the bounds hold 0", _safe, 1)
        for cell in c.ARTEFACTS
    ),
    (c.MASKED, "`nonrecoverable_acquisition`", lambda run: run["verdict"] == "nonrecoverable_acquisition", 1),
    *((cell, "found", _claimed, 0.8) for cell in c.UNCORRECTED),
    (skin.LABELLED, "the bounds hold 0", _holds, 0.9),
    (skin.LABELLED, "a width of at most 0.35", lambda run: _width(run) <= 0.35, 0.5),
    (skin.PLANTED, "the bounds hold it", _holds, 0.9),
    (skin.PLANTED, "found", _claimed, 0.7),
    (skin.SICKER, "no claim", lambda run: not _claimed(run), 0.9),
]


def targets(records: Records) -> list[Target]:
    unseen = [run for cell in c.UNSEEN for run in records.get(cell.name, ())]
    goals = [(f"{cell.name}: {what}", records.get(cell.name), *rest) for cell, what, *rest in _GOALS]
    goals += [
        ("unseen alterations: no claim", unseen, lambda run: not _claimed(run), 0.95),
        ("unseen alterations: the bounds hold 0", unseen, _holds, 0.9),
    ]
    return [
        Target(name, goal, False, Rate(sum(map(counts, runs)), len(runs)))
        for name, runs, counts, goal in goals
        if runs
    ]


def tables(records: Records) -> str:
    goals = (
        (t.name, f"{t.goal:.0%}", f"{t.rate.hits} of {t.rate.runs}", t.outcome) for t in targets(records)
    )
    head = ("B is", "corrected", "claimed", "bounds hold", "width", "domain AUROC", "after", "then")
    mixes = (
        (*map(_steps, run["mix"]), run["outcome"] or run["verdict"], _range([run["auroc_after"]]))
        for run in records.get(c.MIXES.name, ())
    )
    found = [run["difference"] for run in records.get(c.BLURRED.name, ()) if run["difference"]]
    sizes = [
        (name, truth, _range([one[name] for one in found]))
        for name, truth in (("blur", BLUR), ("contrast", CONTRAST))
        if found
    ]
    return (
        table("Targets", ("target", "goal", "measured", "outcome"), goals)
        + table("Conditions", head, (_row(name, runs) for name, runs in records.items()))
        + table("Estimates", ("", "truth", "estimates"), sizes)
        + table("Random mixes", ("A", "B", "outcome", "domain AUROC after"), mixes)
    )


def _row(name: str, runs: list[Record]) -> Sequence[object]:
    covered, verdicts = Rate.of(runs, "covered"), Counter(run["then"] or run["verdict"] for run in runs)
    return (
        name,
        f"{sum(map(_corrected, runs))} of {len(runs)}",
        sum(map(_claimed, runs)),
        f"{covered.hits} of {covered.runs}" if covered.runs else "–",
        f"{median(map(_width, runs)):.2f}" if covered.runs == len(runs) else "–",
        *(_range([run[key] for run in runs]) for key in ("auroc_before", "auroc_after")),
        ", ".join(f"`{verdict}` {times}" for verdict, times in verdicts.most_common()),
    )


def _range(values: list[float | None]) -> str:
    known = sorted(value for value in values if value is not None)
    return "–".join(dict.fromkeys(f"{value:.2f}" for value in known[:1] + known[-1:])) or "–"


def _steps(steps: list[tuple[str, float]]) -> str:
    return ", ".join(name if name == "negative" else f"{name} {size:g}" for name, size in steps) or "–"
