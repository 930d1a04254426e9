"""How far several readers of the same cases agree. Every figure is weighted to all of B."""

from itertools import combinations

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate
from annoshift.core.rereaders import Rereader, Rereaders
from annoshift.core.rules import bonferroni
from annoshift.engine.evidence.transfer import signed
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.ledger import Ledger
from annoshift.stats.influence import Groups, Stat, combine
from annoshift.stats.stratified import codes


def compare_readers(cases: Cases, survey: Floats, ledger: Ledger, each: tuple[Rereader, ...]) -> Rereaders:
    """Their agreement on the site's cases that two or more of them graded."""
    if (found := ledger.sample(cases, survey, None)) is None:
        return Rereaders(each, 0)
    sample, answers = found[0], ledger.answers(cases.sample.name)
    given = [answers[row] for row in sample.rows]
    table = np.array([[own[one.name].label if one.name in own else np.nan for one in each] for own in given])
    shared = (~np.isnan(table)).sum(axis=1) > 1
    patients = codes(sample.patients[shared])
    if not cases.rows.enough(len(set(patients))):
        return Rereaders(each, int(shared.sum()))
    panel = _Panel(cases, table[shared], sample.weights[shared], Groups(patients))
    agreement = panel.agreement()
    return Rereaders(each, int(shared.sum()), agreement, panel.kappa(agreement), panel.differ())


class _Panel:
    """Cases by readers, with NaN where one gave no label. A pair is compared on its shared cases."""

    def __init__(self, cases: Cases, table: Floats, weights: Floats, groups: Groups) -> None:
        self.cases, self.weights, self.groups = cases, weights / weights.mean(), groups
        self.all = np.ones(len(table), bool)
        pairs = ((x, y, ~np.isnan(x + y)) for x, y in combinations(table.T, 2))
        self.pairs = [(np.nan_to_num(x), np.nan_to_num(y), both) for x, y, both in pairs if both.any()]

    def _total(self, values: Floats | Bools, among: Bools) -> Stat:
        return self.groups.mean(self.weights * values * among, self.all)

    def _mean(self, values: Floats | Bools, among: Bools) -> Stat:
        return self._total(values, among) / self._total(among, among)

    def _pooled(self, means: list[Stat]) -> Stat:
        sizes = np.array([self.weights @ both for *_, both in self.pairs])
        return combine(means, sizes / sizes.sum())

    def agreement(self) -> Estimate | None:
        if not self.cases.scale.discrete:
            return None
        same = self._pooled([self._mean(x == y, both) for x, y, both in self.pairs])
        return self.groups.proportion(same, self.all, self.cases.rules.confidence_level)

    def kappa(self, agreement: Estimate | None) -> Estimate | None:
        """One minus the disagreement over that of chance: Cohen's for two readers, and Conger's for more."""
        observed, chance = (
            self._pooled(list(own)) for own in zip(*(self._distances(*p) for p in self.pairs), strict=True)
        )
        if chance.value < 1e-9 * self.cases.rows.unit**2:  # they gave one label throughout
            return None
        found = signed(observed / chance * -1.0 + 1.0, self.cases.rules.confidence_level)
        if agreement is None:
            return found
        # A few disagreements make a standard error too small, so allow as many as Wilson's interval does.
        least = min(cut.step for cut in self.cases.rows.cuts) ** 2
        typical = observed.value / (1 - agreement.value) if observed.value else least
        low = max(1 - typical * (1 - agreement.low) / chance.value, -1.0)
        return Estimate(found.value, min(found.low, low), found.high)

    def _distances(self, x: Floats, y: Floats, both: Bools) -> tuple[Stat, Stat]:
        """The mean distance between two readers' labels: of one case, and of two cases taken at random."""
        if self.cases.scale.ordered:
            product = self._mean(x, both) * self._mean(y, both)
            return self._mean((x - y) ** 2, both), self._mean(x**2 + y**2, both) - product * 2.0
        alike = [self._mean(x == v, both) * self._mean(y == v, both) for v in np.unique(x[both])]
        return self._mean(x != y, both), combine(alike, -np.ones(len(alike))) + 1.0

    def differ(self) -> bool:
        """Whether any reader clearly grades higher than another, or uses a class more."""
        rows = self.cases.rows
        pairs = [pair for pair in self.pairs if rows.enough(self.groups.count(pair[2]))]
        level = bonferroni(rows.rules, len(pairs) * (1 if rows.ordered else len(rows.cuts))).confidence_level
        for x, y, both in pairs:
            for change in [x - y] if rows.ordered else (c.holds(x) * 1.0 - c.holds(y) for c in rows.cuts):
                found = self._mean(change, both).estimate(level)
                if found.low * found.high > 0:
                    return True
        return False
