"""One site's re-reads, reduced to the few means that the gap is computed from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.scale import Scale, Split
from annoshift.stats.influence import TINY, Stat
from annoshift.stats.stratified import Weighted

# Disagreements that are imagined in each direction, so that a few real ones don't give too small an error.
# Bonett and Price add one. With controls, both sites add some, and the interval has other allowances.
_IMAGINED, IMAGINED_WITH_CONTROLS = 1.0, 0.25


@dataclass(frozen=True, eq=False)
class Means:
    """Of one number that a case has, such as whether it is positive, among those that can be graded."""

    site: Stat  # by the site's own labels
    reader: Stat
    change: float  # the reader's mean minus the site's, without the imagined disagreements
    covariance: Stat  # of the two
    spreads: tuple[Stat, Stat] | None  # the site's and the reader's variance; None for a yes or no
    lost: Stat  # what the ungradable cases add to the mean of all the site's labels


@dataclass(frozen=True, eq=False)
class Tally:
    """A site as its own graders and as the reader see it. All Stats of one tally can be combined."""

    patients: int  # with a graded case
    population: float  # the site's effective number of patients
    graded: Stat  # the share of the site's cases that can be graded
    fixed: Stat  # its influence marks those parts of the error that more re-reads won't lessen
    splits: tuple[Means, ...]  # at each boundary, or for each class
    label: Means | None  # of grades, or of a continuous label
    confusion: Floats | None  # of unordered classes: the share with each label (rows) and reading (columns)


def tally(
    sample: Weighted,
    readings: Floats,
    y: Floats,
    survey: Floats,
    scale: Scale,
    splits: Sequence[Split],
    *,
    controlled: bool,
) -> Tally:
    """`readings` is NaN where a case can't be graded. `y` and `survey` are for every case of the site."""
    graded, own, slots = ~np.isnan(readings), y[sample.rows], 2 * len(splits) + 2
    patients = len(np.unique(sample.patients[graded]))
    cases = IMAGINED_WITH_CONTROLS if controlled else _IMAGINED

    def mean(values: Floats | Bools) -> Stat:
        stat = sample.mean(values)
        return Stat(stat.value, np.r_[stat.influence, np.zeros(slots)])

    def imagined(slot: int, could: Bools) -> Stat:
        """A disagreement that weighs as much as a re-read among the cases that could have had one."""
        weight = np.average(could, weights=survey) / (len(np.unique(sample.patients[could[sample.rows]])) + 1)
        influence = np.zeros(len(share.influence))
        influence[slot - slots] = math.sqrt(cases) * weight
        return Stat(cases * weight, influence)

    def smoothed(changed: Stat, among: float, slot: int, could: Bools) -> Stat:
        """The share that changed, with an imagined case that pulls it towards half of those that could."""
        more = imagined(slot, could)
        return changed + Stat(more.value * (1 - 2 * min(changed.value / max(among, TINY), 1)), more.influence)

    def of_site(values: Floats | Bools) -> Stat:
        """Every case has the site's label, so its mean is known."""
        return Stat(float(np.average(values, weights=survey)), mean(values[sample.rows]).influence)

    def of_split(k: int, split: Split) -> Means:
        positive, read = split.holds(y), split.holds(readings)
        given = positive[sample.rows]
        lost = mean(given & ~graded)
        site = (of_site(positive) - lost) / share
        up, down = (mean(graded & one & ~other) / share for one, other in ((read, given), (given, read)))
        change = (up - down).value
        up, down = (
            smoothed(up, 1 - site.value, 2 * k, ~positive),
            smoothed(down, site.value, 2 * k + 1, positive),
        )
        reader = site + up - down
        return Means(site, reader, change, site - down - site * reader, None, lost)

    def of_label() -> Means:
        read, lost = np.nan_to_num(readings), mean(own * ~graded)
        site, change = (of_site(y) - lost) / share, mean(graded * (read - own)) / share
        step, changes = min(split.step for split in splits), np.abs(readings - own)[graded]
        if not step and np.mean(changes == 0) > 0.5:  # a continuous label that is seldom changed
            step = math.sqrt(np.mean(changes[changes > 0] ** 2)) if changes.any() else float(y.std())
        ends = scale.values or (-math.inf, math.inf)
        reader = site + change + (imagined(slots - 2, y < ends[-1]) - imagined(slots - 1, y > ends[0])) * step
        first, second = (graded * (x - sample.value(x * graded) / share.value) for x in (own, read))
        spreads = mean(first * first) / share, mean(second * second) / share
        return Means(site, reader, change.value, mean(first * second) / share, spreads, lost)

    share, confusion = mean(graded), None
    if not scale.ordered:
        values = np.array(scale.values)
        confusion = ((own == values[:, None]) * sample.weights) @ (readings[:, None] == values) / share.value
    each = tuple(of_split(k, split) for k, split in enumerate(splits))
    fixed = Stat(
        0.0, np.repeat([0.0, 1, 0], [sample.size, len(share.influence) - sample.size - slots, slots])
    )
    return Tally(
        patients, sample.population, share, fixed, each, of_label() if scale.numeric else None, confusion
    )
