"""Raters who are called in because of the first readers' labels, as a senior is for positives or disputes.

A case that was picked for a high label is partly high by chance, so the next reader gives less though they
grade alike: regression to the mean. Kelley's formula gives its size from how well the first readers agree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from annoshift.core.arrays import Bools, Floats
from annoshift.questions.raters.design import Design

_LEAST_CASES = 20
_Z, _LEVEL = 3.0, 0.001  # for a sign that cases were picked
_OPPOSED = -0.15  # a correlation between co-raters that unlike thresholds can't explain
_AS_FIRST, _HARDLY = 0.7, 0.1  # a rater's share of the ordinary cases, over that of the cases read more often
_FAR = 0.7  # SDs from all cases, from which those of a rater who is also a first reader count as picked
# What a straight line misses, and a better eye adds: in SDs of a reading's error, for each SD of picking.
_ALLOWANCE = 0.125


class SecondOpinions(NamedTuple):
    late: Bools  # for each reading: it may have been asked for because of the other labels
    only: Bools  # for each rater: they hardly give another kind
    certain: Bools  # and nothing but the labels can have picked their cases
    fall: Floats  # for each measure and case: how far under the first labels the next is expected
    doubt: Floats  # for each measure and rater: the variance that this leaves in their gap
    stretch: Floats  # for each measure and rater: how much larger a gap is on all cases than on their own


def adjudicators(design: Design, labels: Sequence[Floats]) -> Bools:
    """Raters whose cases were picked by their labels, where no other cases show how co-raters agree."""
    added = (design.rater_mean(_read_more(design)) > 0.5) & (design.rater_mean(design.co_readers) > 1.5)
    return _picked(design, labels) & ~added


def second_opinions(design: Design, labels: Sequence[Floats]) -> SecondOpinions | None:
    """None unless some raters join cases as a further reader, and those cases' first labels are unusual.

    `labels` has the readings of each measure.
    """
    more = _read_more(design)
    if not more.any() or not labels:
        return None
    ordinary, expected = (
        design.rater_sum(~more),
        design.rater_sum(more) * (~more).sum() / more.sum(),
    )
    joins = (ordinary < _AS_FIRST * expected) & (expected - ordinary > _Z * np.sqrt(expected))
    only = joins & (ordinary < _HARDLY * expected)
    picked = _picked(design.against(least=int(design.readers[design.case[more]].min()) - 1), labels)
    if not (joins | picked).any():
        return None
    first = _FirstReadings(design, labels, more & np.where(only.any(), only, joins | picked)[design.rater])
    distance, cases = first.distance(more), design.rater_sum(more)
    clear = cases * distance**2 > chdtri(len(labels) + 1, _LEVEL)
    called = picked | (joins & clear & ~first.plain(more) & (only | (distance > _FAR)))
    if not called.any():
        return None
    first = _FirstReadings(design, labels, more & called[design.rater])
    if not first.late.any():
        return None
    only &= called
    return SecondOpinions(
        first.late, only, only & _picked(design.against(~first.late), labels), *first.fall()
    )


def _read_more(design: Design) -> Bools:
    """The readings of cases that have more readers than a case gets anyway."""
    return np.asarray(design.readers[design.case] > np.quantile(design.readers, 0.05, method="lower"))


def _picked(design: Design, labels: Sequence[Floats]) -> Bools:
    """Raters whose co-raters always give one unusual label, or agree less than guessing would.

    No way of dealing cases by their severity does the second. Where most raters of a case show it, the
    reason is something else, such as one of them with a reversed scale.
    """
    trios, size = design.against(least=2), design.shared_cases
    opposed, unusual = np.zeros((2, design.raters), bool)
    constant = np.ones(design.raters, bool)
    for y in labels:
        constant &= (
            design.rater_mean(design.others(y**2)) - design.rater_mean(design.others(y)) ** 2
            <= 1e-9 * y.var()
        )
        unusual |= (design.freedom + 1) * np.abs(design.unusual(y)) > _LEAST_CASES * y.std()
        rest = _centred(design, y, design.counted)
        square = trios.rater_mean(trios.others(rest)) ** 2
        variance = trios.rater_mean(trios.others(rest**2)) - square
        limit = np.minimum(_OPPOSED, -_Z / np.sqrt(np.maximum(trios.shared_cases, 1)))
        opposed |= trios.rater_mean(trios.pairs(rest)) - square < limit * variance - 1e-9 * y.var()
    found = (size >= _LEAST_CASES) & ((constant & unusual) | (opposed & (2 * trios.shared_cases > size)))
    return np.asarray(found & (design.rater_mean(design.others(found[design.rater])) < 0.25))


def _centred(design: Design, y: Floats, counted: Bools) -> Floats:
    """Each reading, less its rater's mean over their `counted` ones."""
    means = design.rater_sum(y * counted) / np.maximum(design.rater_sum(counted), 1)
    return np.asarray(y - means[design.rater])


class _FirstReadings:
    """What each case's labels were before the `late` ones. Matrices have a row for each measure."""

    def __init__(self, design: Design, labels: Sequence[Floats], late: Bools) -> None:
        self.design, self.labels = design, labels
        self.late: Bools = late & (design.case_sum(~late) > 0)[design.case]
        self.count = design.case_sum(~self.late)
        self.rest = np.array([_centred(design, y, ~self.late) * ~self.late for y in labels])
        self.means = np.array([design.case_sum(own) / self.count for own in self.rest])
        self.rarity = design.case_sum((self.rest**2).sum(axis=0)) / self.count
        self.dispute = np.where(self.count > 1, self.rarity - (self.means**2).sum(axis=0), 0)

    def plain(self, readings: Bools) -> Bools:
        """Raters whose `readings` are of undisputed cases with common labels, which call for no senior."""
        design = self.design
        less = [
            design.rater_sum(readings * (v - v.mean())[design.case]) < 0 for v in (self.rarity, self.dispute)
        ]
        return np.asarray(less[0] & less[1])

    def distance(self, readings: Bools) -> Floats:
        """Mahalanobis's, from all cases to those of each rater's `readings`, by their mean and dispute."""
        design = self.design
        signs = np.vstack([self.means, self.dispute])
        signs = (signs - signs.mean(axis=1, keepdims=True)) / np.maximum(
            signs.std(axis=1, keepdims=True), 1e-9
        )
        apart = signs @ design.by_case(readings) / np.maximum(design.rater_sum(readings), 1)
        squares = (apart * (np.linalg.pinv(np.cov(signs), 1e-8) @ apart)).sum(axis=0)
        return np.asarray(np.sqrt(np.maximum(squares, 0)))

    def fall(self) -> tuple[Floats, Floats, Floats]:
        """The last three fields of `SecondOpinions`."""
        design, first, count = self.design, ~self.late, self.count
        total = self.rest @ self.rest.T / first.sum()
        errors, unknown = self._errors(total)
        fall = np.empty_like(self.means)
        for readers in np.unique(count):
            own = errors / readers
            fall[:, count == readers] = (
                own @ np.linalg.pinv(total - errors + own, 1e-8) @ self.means[:, count == readers]
            )
        # A lone first reader is compared with the others only through the second opinions.
        exposed = self.late | ((count == 1) & (design.readers > 1))[design.case]
        doubt = (
            np.outer(np.abs(np.diag(errors)), (_ALLOWANCE * self.distance(exposed)) ** 2) + unknown[:, None]
        )
        stretch = []
        for y, less in zip(self.labels, fall, strict=True):
            chance = np.clip(
                (design.case_sum(y * first) / count - less - y.min()) / max(np.ptp(y), 1e-12), 0.01, 0.99
            )
            slope = chance * (1 - chance)
            stretch.append(slope.mean() / design.rater_mean(slope[design.case]))
        return fall, doubt * design.rater_mean(exposed) ** 2, np.array(stretch)

    def _errors(self, total: Floats) -> tuple[Floats, Floats]:
        """The covariance of a first reading's errors, and the variance that estimating it leaves in a gap."""
        spare = (self.count - 1).sum()
        if spare >= _LEAST_CASES:
            within = (self.rest @ self.rest.T - (self.means * self.count) @ self.means.T) / spare
            return within, np.zeros(len(total))
        # With one first reader to a case, the second opinions' slope on the first labels shows it.
        x, y = self.means[:, self.design.case[self.late]], np.array([own[self.late] for own in self.labels])
        moved = x.mean(axis=1)
        x = x - moved[:, None]
        inverse = np.linalg.pinv(x @ x.T + total, 1e-10)
        return total - y @ x.T @ inverse @ total, y.var(axis=1) * (moved @ inverse @ moved)
