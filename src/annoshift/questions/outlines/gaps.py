"""The three gaps as labels: each one's scale, tolerance and error rate, and its result when paired."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from annoshift.core.domain import Sample
from annoshift.core.evidence import Evidence, Gap, Labels
from annoshift.core.result import DomainSize, Result
from annoshift.core.rules import bonferroni
from annoshift.core.scale import BINARY, Continuous, Scale
from annoshift.core.settings import Settings
from annoshift.engine.fitter import Task
from annoshift.engine.gap.bounds import direction
from annoshift.engine.gap.direct import mean_change
from annoshift.engine.verdict.conclude import reconsider, result_of
from annoshift.questions.diagnose.pair import compare
from annoshift.questions.outlines.numbers import Outlined
from annoshift.stats.influence import TINY, Groups

Shape = TypeVar("Shape")

TOLERANCE = 0.1  # a tenth more or fewer cases, lesions or area
_SIZE_UNIT = 0.4  # stands for the sizes' SD in margins, which would otherwise grow with the range of lesions


@dataclass(frozen=True, eq=False)
class Label:
    """One gap's number for each reading that has it, and the settings under which it is compared."""

    gap: str
    scale: Scale
    rows: pd.DataFrame  # of `Outlined.readings`, with the number as `value`
    settings: Settings

    @property
    def task(self) -> Task:
        return Task(self.scale, (), self.settings)

    def sample(self, name: str) -> Sample:
        own = self.rows[self.rows["name"] == name]
        patients, ids = (own[column].to_numpy(object) for column in ("patient", "case"))
        return Sample(name, None, own["value"].to_numpy(float), patients, ids=ids)

    def gap_of(self, forward: float, reverse: float, low: float, high: float) -> Gap:
        values = self.rows["value"]
        unit = min(values.mean(), 1 - values.mean()) if self.scale.yes_no else values.std(ddof=0)
        found = direction(low, high, min(abs(forward), abs(reverse)), self.settings.rules.gap_margin * unit)
        return Gap(forward, reverse, low, high, found, self.settings.tolerance or 0.0)


def each_gap(
    outlined: Outlined,
    settings: Settings,
    answer: Callable[[Label], Shape],
    *,
    shared: bool,
    comparisons: int = 1,
) -> dict[str, Shape]:
    """Three gaps are three chances of a false claim, so those that vary share one error rate."""
    table = outlined.readings
    size = table["shared_size"] if shared else np.log(table["size"].where(table["found"]))
    values = {"found": table["found"] * 1.0, "count": table["count"] * 1.0, "size": size}
    if outlined.single_lesions:
        del values["count"]
    within = table["case"] if shared else np.zeros(len(table))
    varies = [gap == "size" or own.groupby(within).nunique().max() > 1 for gap, own in values.items()]
    rules, share = bonferroni(settings.rules, sum(varies) * comparisons), settings.tolerance or TOLERANCE
    shapes = {}
    for gap, own in values.items():
        own_rules, tolerance = rules, share * own.mean()
        if gap == "size":
            margin = rules.gap_margin * _SIZE_UNIT / (own.std(ddof=0) if own.std(ddof=0) > TINY else 1)
            own_rules, tolerance = replace(rules, gap_margin=margin), math.log1p(share)
        rows = table.assign(value=own).dropna(subset="value")
        asked = replace(settings, rules=own_rules, tolerance=tolerance, paired=False)
        shapes[gap] = answer(Label(gap, BINARY if gap == "found" else Continuous(), rows, asked))
    return {gap: shapes.get(gap, shapes["found"]) for gap in ("found", "count", "size")}


def without_model(label: Label, names: Sequence[str]) -> Result:
    """The labels side by side, with no gap."""
    a, b = map(label.sample, names)
    if len(a.y) and len(b.y):
        return replace(compare(a, b, label.task), warnings=())
    sizes = (DomainSize(own.name, len(own.y), len(set(own.groups))) for own in (a, b))  # type: ignore[arg-type]
    nothing = Evidence(Labels({}, {}, None, None, None, differ=False), lacking="few_rows")
    return result_of(nothing, next(sizes), next(sizes), label.scale, label.settings.rules, "not_tried")


def total_only(evidence: Evidence) -> Evidence:
    """A count or a size has no boundaries of its own, so nothing is claimed at its quartiles."""
    return replace(evidence, parts=())


def on_shared_cases(label: Label, names: Sequence[str]) -> Result:
    """B's number minus A's, case by case."""
    wide = (
        label.rows.pivot(index="case", columns="name", values="value").reindex(columns=list(names)).dropna()
    )
    if wide.empty:
        return without_model(label, names)
    label = replace(label, rows=label.rows[label.rows["case"].isin(wide.index)])
    a, b = map(label.sample, names)
    result = compare(a, b, replace(label.task, settings=replace(label.settings, paired=True)))
    patients = pd.factorize(pd.Series(a.groups, a.ids)[wide.index])[0]
    change, rules = (wide[names[1]] - wide[names[0]]).to_numpy(), label.settings.rules
    mean = mean_change(Groups(patients), change, float(label.gap != "size"), rules.confidence_level)
    # Studies of outlines are often small. A size needs half the cases that a yes or no does, and no more,
    # once its variance is corrected for their number.
    number, least = patients.max() + 1, rules.min_class_rows / (2 if label.gap == "size" else 1)
    wider = math.sqrt(number / max(number - 1, 1)) if label.gap == "size" else 1.0
    low, high = (mean.value + wider * (end - mean.value) for end in (mean.low, mean.high))
    gap = label.gap_of(mean.value, mean.value, low, high) if number > 1 else None

    def measured(evidence: Evidence) -> Evidence:
        return replace(total_only(evidence), gap=gap, lacking=None if number >= least else "few_rows")

    return replace(reconsider(result, measured), warnings=())
