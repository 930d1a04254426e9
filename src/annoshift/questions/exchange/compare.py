"""Two sites' summaries to a diagnosis. The bounds and the verdict are the engine's, as they are for rows."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Bin, Evidence
from annoshift.core.result import DomainSize, Result
from annoshift.core.rules import Declared, Rules
from annoshift.engine.evidence.agreement import Link
from annoshift.engine.evidence.counts import Counted
from annoshift.engine.evidence.labels import compare_labels, mean_label
from annoshift.engine.gap.allowance import site_allowance
from annoshift.engine.gap.blanks import allowing_for_blanks
from annoshift.engine.gap.bounds import Ends, room, to_erase
from annoshift.engine.gap.ordered import mean_residual_sd
from annoshift.engine.summary import Summary, can_calibrate, weigh
from annoshift.engine.verdict.conclude import result_of
from annoshift.questions.exchange.estimates import Side, Tallied, square
from annoshift.questions.exchange.records import Blurred, SiteSummary
from annoshift.questions.exchange.shift import InputShift
from annoshift.stats.influence import TINY, Stat, combine

_LEAST_IN_BAND = 20  # rows, under which the blur drowns a band
_FURTHEST_OFFSET = 4.0  # SDs


class Comparison:
    """The first site's summary, and another's answer to it."""

    def __init__(self, first: SiteSummary, other: SiteSummary, rules: Rules, declared: Declared) -> None:
        assert first.model and first.errors
        self.model, self.errors = first.model, first.errors
        self.a = Side(first.totals, self.model, self.errors, of_b=False)
        self.b = Side(other.totals, self.model, self.errors, of_b=True)
        self.counts = Tallied(self.a, self.b, rules, declared)

    def result(self, names: tuple[str, str], case_mix: Collection[str]) -> Result:
        a, b, counts = self.a, self.b, self.counts
        shift = InputShift(a, b, self.model, case_mix, counts.rules)
        labels, vouched = compare_labels(counts, a.shares(), b.shares()), counts.declared.same_instruments
        evidence = Evidence(labels, shift.inputs, lacking="few_rows", same_instruments=vouched)
        if can_calibrate(counts, b.totals.patients):
            evidence = self._with_figures(weigh(evidence, self._summary(shift)))
        if a.totals.unlabelled or b.totals.unlabelled:
            evidence = allowing_for_blanks(a.as_sample(), b.as_sample(), counts.scale, evidence)
        of_a, of_b = (
            DomainSize(name, side.totals.rows, side.totals.patients)
            for name, side in zip(names, (a, b), strict=True)
        )
        result = result_of(evidence, of_a, of_b, counts.scale, counts.rules, "not_tried")
        return replace(result, declared=counts.declared, columns=shift.differing())

    def _summary(self, shift: InputShift) -> Summary:
        counts, label, differ = self.counts, self.model.label, bool(shift.inputs and shift.inputs.unexplained)
        cuts = [] if counts.scale.yes_no else counts.cuts
        return Summary(
            counts=counts,
            auroc=self.a.stat(*self.errors.auroc),
            scores=[(self.a.spread(k), self.b.spread(k)) for k in range(label.scores)],
            allowance=site_allowance(shift.tau, counts.rules, differ=differ),
            embedding=self.model.embedding,
            total=self._ends(label.gaps - 1) if counts.ordered else None,
            parts=[self._ends(k) if counts.enough(cut.support_a) else None for k, cut in enumerate(cuts)],
            links=[self._link(k) for k, cut in enumerate(counts.cuts) if cut in counts.common_cuts],
            lookalikes=() if counts.ordered else self._lookalikes(),
        )

    def _unmixed(self, side: Side, k: int) -> Blurred:
        if own := side.totals.gaps[k].unmixed:
            return own
        mean, noise = side.fitted(k)
        return mean / self.model.slopes[k], noise / self.model.slopes[k]

    def _ends(self, k: int) -> Ends:
        """Each site gives its mean label, and that less the fitted value and less the unmixed one."""
        a, b, counts, root = self.a, self.b, self.counts, square(self.errors.gaps[k])
        (y_a, forward_a, reverse_a, gain, *unmixing), (y_b, forward_b, reverse_b) = (
            a.stats([*self._means(a, k), *[0.0] * (len(root) - 3)], root),
            b.stats(self._means(b, k), self._errors_of_b(k, root[:3, :3])),
        )
        # The calibration errs as A's mean residual does, and more the further B's cases lie from A's.
        expected = y_b - forward_b + forward_a + gain * (b.fitted(k)[0] - a.fitted(k)[0])
        moves = [
            self._unmixed(b, j)[0] - self._unmixed(a, j)[0]
            for j in ([k] if counts.ordered else range(len(unmixing)))
        ]
        moved = (y_b - reverse_b) - (y_a - reverse_a) - combine(unmixing, np.array(moves))
        least, most = counts.label_range
        if doubt := b.totals.gaps[k].doubt:
            unit, residual_sd = counts.cuts[k].rarer_share, math.sqrt(min(max(*doubt), 0.25))
            possible = room(y_b, 0.0, 1.0)
        else:
            unit, residual = counts.unit, max(a.totals.gaps[k].variances[0][0], 0)
            residual_sd = mean_residual_sd(math.sqrt(residual), a.sd)
            possible = room(y_b, least, most) if counts.scale.discrete else (least - most, most - least)
        return Ends.of(y_a, y_b, expected, moved, unit, residual_sd, possible)

    def _means(self, side: Side, k: int) -> list[float]:
        mean = side.label_moments(k)[0]
        return [mean, mean - side.fitted(k)[0], mean - self._unmixed(side, k)[0]]

    def _errors_of_b(self, k: int, root_of_a: Floats) -> Floats:
        """Its three means are taken to be correlated as A's are. The blur and hidden cells add to that."""
        b, gap = self.b, self.b.totals.gaps[k]
        _, variance, hidden = b.label_moments(k)
        usual = [own[0] for own in self.a.totals.gaps[k].variances]
        variances = [_steadied(*own) for own in zip(gap.variances, usual, strict=True)]
        if gap.doubt and self.counts.cuts[k].support_b < 50:  # a label that hardly turned up shows too little
            variances[0] = max(variances[0], gap.doubt[0])
        inflation = b.clustering.label, b.clustering.residual, max(b.clustering.label, b.clustering.residual)
        errors = [b.error(*own) for own in zip([variance, *variances], inflation, strict=True)]
        scaled = root_of_a * (errors / np.maximum(np.linalg.norm(root_of_a, axis=1), TINY))[:, None]
        blur = [0.0, b.fitted(k)[1], self._unmixed(b, k)[1]]
        return np.column_stack([scaled, blur, np.full(3, hidden)])

    def _link(self, k: int) -> Link:
        (slope_a, apart_a, error_a), (slope_b, apart_b, error_b) = self.a.link(k), self.b.link(k)
        overlap = min(error_a.value * self.a.totals.rows, error_b.value * self.b.totals.rows)
        return Link(slope_a, slope_b, apart_a, apart_b, error_b - error_a, overlap)

    def _lookalikes(self) -> Iterator[tuple[Counted, list[Stat]]]:
        for k, cut in enumerate(self.counts.cuts):
            in_a, in_b = (np.array(side.totals.bands[k]) for side in (self.a, self.b))
            if min(in_a.sum(), in_b.sum()) >= _LEAST_IN_BAND:
                classes = np.eye(len(in_a))
                yield cut, [self.b.table_mean(in_b, own) - self.a.table_mean(in_a, own) for own in classes]

    def _with_figures(self, evidence: Evidence) -> Evidence:
        """With the bands that the figure shows, and the offset that would erase a gap."""
        if evidence.severity is None:
            return evidence
        curve_a, curve_b = (self._curve(side) if self.counts.ordered else () for side in (self.a, self.b))
        offset = self._erasing_offset(evidence)
        severity = replace(evidence.severity, erasing_offset=offset, curve_a=curve_a, curve_b=curve_b)
        return replace(evidence, severity=severity)

    def _curve(self, side: Side) -> tuple[Bin, ...]:
        both = np.sum([self.a.totals.bands, self.b.totals.bands], axis=(0, 2))
        middles, means = 100 * (both.cumsum() - both / 2) / max(both.sum(), 1), side.totals.band_means
        return tuple(
            Bin(float(middles[k]), rows, mean_label(self.counts, side.band_mean(k), rows))
            for k, rows in enumerate(map(sum, side.totals.bands))
            if rows >= _LEAST_IN_BAND and (not means or means[k][1])
        )

    def _erasing_offset(self, evidence: Evidence) -> float | None:
        """Taking A's mean label to rise with the score in a straight line."""
        gap, k = to_erase(evidence)
        if gap is None:
            return None
        a, label, slopes = self.a, self.model.label, self.model.slopes
        k = label.gaps - 1 if k is None else k
        variance = a.label_moments(k)[1]
        explained = max(variance - a.totals.gaps[k].variances[0][0], TINY)
        rise = abs(a.totals.covariances[k][0]) if k < label.splits else math.sqrt(explained)
        needed = min(
            abs(gap.forward), abs(gap.reverse) * (slopes[k] if slopes else explained / max(variance, TINY))
        )
        return -math.copysign(needed / rise, gap.forward) if needed < _FURTHEST_OFFSET * rise else None


def _steadied(variance: Blurred, usual: float) -> float:
    """A blurred variance, pulled towards the first site's as far as the blur leaves it in doubt."""
    value, noise = variance
    weight = usual**2 / max(usual**2 + 4 * noise**2, TINY**2)
    return max(weight * value + (1 - weight) * usual, min(noise, usual))
