"""The records as Markdown tables, and against their targets."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import spearmanr

from annoshift.questions.pool.records import RECIPES
from benchmarks.pool.trial import HARD
from benchmarks.rereads.summary import Line, table
from benchmarks.verdicts.rates import Rate
from benchmarks.verdicts.store import Record
from benchmarks.verdicts.targets import Target

Records = Mapping[str, list[Record]]
_CHOICES = ("pool", *RECIPES, HARD)


def _on_test(record: Record, choice: str) -> Record:
    return record["test"][record["best"] if choice == "pool" else choice]


def regret(records: Sequence[Record], choice: str) -> float:
    """By how many % the loss is above that of the best recipe in hindsight, on average."""
    ratios = [_on_test(own, choice)["loss"] / min(own["test"][n]["loss"] for n in RECIPES) for own in records]
    return float(100 * (np.mean(ratios) - 1))


def clearly_worse(records: Sequence[Record], choice: str) -> Rate:
    return Rate(sum(_on_test(own, choice)["difference"]["low"] > 0 for own in records), len(records))


def holds(records: Sequence[Record], names: Sequence[str] = RECIPES[1:]) -> Rate:
    """Whether `pool`'s intervals hold the differences that the recipes, trained on all cases, then make."""
    pairs = [
        (own["said"][n]["difference"], own["test"][n]["difference"]["value"])
        for own in records
        for n in names
    ]
    return Rate(sum(said["low"] <= truth <= said["high"] for said, truth in pairs), len(pairs))


def _all(cells: Records) -> list[Record]:
    return [own for records in cells.values() for own in records]


def targets(sites: Records, simulated: Records, speed: Record) -> list[Line]:
    lines, rates = [], []
    if real := _all(sites):
        ours, (fixed, name) = regret(real, "pool"), min((regret(real, name), name) for name in RECIPES)
        met = "met" if ours <= fixed else "missed"
        lines.append(
            ("real sites: loss above the best in hindsight", f"≤ {fixed:.2f} ({name})", f"{ours:.2f}", met)
        )
        rates.append(
            Target("real sites: clearly worse than A alone", 0.05, True, clearly_worse(real, "pool"))
        )
    if simulated:
        rates.append(Target("simulation: the intervals hold", 0.9, False, holds(_all(simulated))))
    lines += [
        (own.name, f"{'≤' if own.at_most else '≥'} {100 * own.goal:g}", str(own.rate), own.outcome)
        for own in rates
    ]
    if speed:
        worst = max(ours / theirs for theirs, ours in speed.values())
        lines.append(
            (
                "50,000 rows a side: times `diagnose`'s time",
                "≤ 3",
                f"at most {worst:.1f}",
                "met" if worst <= 3 else "missed",
            )
        )
    return lines


def of_sites(cells: Records) -> str:
    rows = [
        (
            name,
            len(own),
            *(f"{regret(own, one):.2f} / {100 * clearly_worse(own, one).value:.0f}" for one in _CHOICES),
        )
        for name, own in {**cells, "all": _all(cells)}.items()
        if own
    ]
    title = "Real sites: loss above the best in hindsight / clearly worse than A alone"
    return table(title, ("cell", "runs", *_CHOICES), rows)


def of_intervals(cells: Records, size_b: int) -> str:
    """Where the sites are alike, B is worth its own number of cases."""
    rows = []
    for name, own in cells.items():
        limits = [one["worth"] for one in own if one["worth"]]
        right = sum(
            one["low"] <= size_b <= (np.inf if one["high"] is None else one["high"]) for one in limits
        )
        shares = (f"{100 * holds(own, [recipe]).value:.0f}" for recipe in RECIPES[1:])
        rows.append((name, len(own), *shares, f"{right} of {len(limits)}" if "alike" in name else "–"))
    return table("The intervals hold", ("cell", "runs", *RECIPES[1:], "B's worth"), rows)


def _interval(estimate: Record, sign: str = "+") -> str:
    return "{value:{0}.3f} ({low:{0}.3f} to {high:{0}.3f})".format(sign, **estimate)


def of_recipes(title: str, record: Record, networks: Record | None = None) -> str:
    head, rows = ["recipe", "Brier score", "against A alone", "AUROC"], []
    scored = {name: own for name, own in (("heads", record.get("test")), ("networks", networks)) if own}
    for name, own in record["said"].items():
        said = f"{own['loss']['value']:.3f}", _interval(own["difference"]), _interval(own["auroc"], "")
        tested = (f"{one[name]['loss']:.3f}; {_interval(one[name]['difference'])}" for one in scored.values())
        rows.append((name + " (chosen)" * (name == record["best"]), *said, *tested))
    text = table(title, head + [f"{name} on the test part" for name in scored], rows)
    if networks:
        alike = spearmanr(*([own[name]["loss"] for name in RECIPES] for own in scored.values())).statistic
        areas = ", ".join(f"{networks[name]['auroc']:.3f}" for name in RECIPES)
        text += f"Rank correlation of heads and networks: {alike:.2f}. The networks' AUROCs: {areas}.\n\n"
    return text


def of_speed(speed: Record) -> str:
    rows = [
        (name, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}")
        for name, (theirs, ours) in speed.items()
    ]
    return table(
        "Processor seconds for 50,000 rows a side", ("tables", "`diagnose`", "`pool`", "ratio"), rows
    )
