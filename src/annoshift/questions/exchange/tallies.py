"""A site's re-reads, to the totals that leave it.

The gap's interval rests on the table of the site's labels against the reader's, and a hundred re-reads often
leave a cell of that with a few patients. Then cases are moved within the table so that both of its margins,
which give the gap, stay as they are, and that cell counts as three patients whatever it held. Only a margin
that is itself of a few patients changes, to three as well.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.questions.exchange.disclosure import (
    LEAST_IN_CELL,
    rounded_for,
    significant,
    top_coded,
    triangle,
)
from annoshift.questions.exchange.records import Estimates, Rereads
from annoshift.questions.exchange.sheets import AtHome
from annoshift.questions.reread.equating.tally import IMAGINED_WITH_CONTROLS, Means, Tally, tally
from annoshift.questions.reread.ledger import Ledger, graded
from annoshift.stats.influence import TINY, Groups, Stat
from annoshift.stats.stratified import Weighted, codes
from annoshift.util.errors import InputError
from annoshift.util.words import count

_HIDDEN = 3  # patients that a small cell counts as
_CORRELATION_STEP = 0.2  # between boundaries: finer would show the few cases that crossed two
_EXACT, _ROUGH = 6, 3  # digits


def totals_of(home: AtHome, ledger: Ledger) -> Rereads:
    if len(ledger.readers) > 1:
        raise InputError(
            f"The sheets have {len(ledger.readers)} readers. Only one who grades both sites' cases cancels "
            "out of summaries, so give --reread that reader's sheets alone."
        )
    every, usable = (
        ledger.sample(home, home.counts, None),
        _graded_only(ledger).sample(home, home.counts, None),
    )
    patients = usable[0].size if usable else 0
    if every is None or usable is None or not home.rows.enough(patients):
        raise InputError(
            f"The re-reads cover {count(patients, 'patient')}, and their totals take "
            f"{home.rules.min_class_rows}. Have more cases graded."
        )
    table = _Table(home, *usable)
    looks = sorted({batch.look for batch in ledger.batches})
    last = [batch for batch in ledger.batches if batch.look == looks[-1] and batch.strata]
    return Rereads(
        read=[len(ledger.up_to(look).answers(home.sample.name)) for look in looks],
        unanswered=sum(len(batch.strata or ()) - len(batch.answers) for batch in last),
        patients=every[0].size,
        population=float(every[0].population),
        weighted=any(batch.strata for batch in ledger.batches),
        ungradable=_ungradable(*every),
        masked=table.masked,
        splits=table.hidden() if table.masked else _exact(table.tally, table.moves()),
        continuous=table.continuous(),
        confusion=table.confusion(),
    )


def _graded_only(ledger: Ledger) -> Ledger:
    each = (
        (own, {row: by for row, by in own.answers.items() if graded(by.values())}) for own in ledger.batches
    )
    return Ledger(tuple(replace(batch, answers=answers) for batch, answers in each))


def _ungradable(sample: Weighted, readings: Floats) -> float:
    patients = len(np.unique(sample.patients[lacking := np.isnan(readings)]))
    share = (LEAST_IN_CELL - 1) / sample.size if 0 < patients < LEAST_IN_CELL else sample.value(lacking)
    return min(math.ceil(100 * share - 1e-9) / 100, 0.99)


def _exact(own: Tally, stats: list[Stat]) -> Estimates:
    influences, fixed = np.array([stat.influence for stat in stats]), own.fixed.influence
    return Estimates(
        values=[significant(stat.value, _EXACT + 2) for stat in stats],
        of_draw=triangle(influences * (1 - fixed), _EXACT),
        of_site=triangle(influences * fixed, _EXACT),
    )


class _Table:
    """The site's labels against the reader's, on the cases that got a grade."""

    def __init__(self, home: AtHome, sample: Weighted, readings: Floats) -> None:
        self.home, self.sample, self.groups = home, sample, Groups(codes(sample.patients))
        self.given, cuts = home.y[sample.rows], home.rows.cuts
        if not home.scale.discrete:
            readings = self.given + top_coded(readings - self.given, self.groups, 1.0)
        self.readings = readings
        self.tally = tally(sample, readings, home.y, home.counts, home.scale, cuts, controlled=True)
        self.sides = [(cut.holds(self.given), cut.holds(readings)) for cut in cuts]
        given, read = (
            codes(np.array(own).T @ 2 ** np.arange(len(cuts))) for own in zip(*self.sides, strict=True)
        )
        cells = given * (read.max() + 1) + read
        self.masked = any(self._is_small(cells == cell) for cell in np.unique(cells))
        self.weight = 1 / self.groups.size  # of a typical patient

    def _is_small(self, cell: Bools) -> bool:
        return 0 < self.groups.count(cell) < LEAST_IN_CELL

    def moves(self) -> list[Stat]:
        return [stat for own in self.tally.splits for stat in (own.site, *_in_and_out(own))]

    def hidden(self) -> Estimates:
        """The same estimates, without any small cell."""
        values, of_site, of_draw, errors = [], [], [], []
        step = significant(self.weight / 2, 3)
        for means, (given, read) in zip(self.tally.splits, self.sides, strict=True):
            site, moves = means.site, _in_and_out(means)
            margins = np.maximum([1 - site.value, site.value], TINY)
            cells = [read & ~given, given & ~read, ~given & ~read, given & read]
            weights, shown = (
                self._weights(cells),
                self._shown(cells, np.array([own.value for own in moves]), margins),
            )
            values.append(site.value)
            of_site.append(site.influence)
            of_draw.append(0 * site.influence)
            errors.append(0.0)
            for k, sign in enumerate((-1, 1)):
                own = moves[k].influence - sign * moves[k].value / margins[k] * site.influence
                small = self.groups.count(cells[k]) < LEAST_IN_CELL
                # The variance of a share of a margin is about this, times a patient's weight.
                old, new = (max(one * (1 - one / margins[k]), one / 10) for one in (moves[k].value, shown[k]))
                errors.append(math.sqrt(new * (weights[k] if small else own @ own / max(old, TINY))))
                values.append(min(max(round(shown[k] / step), 0.5) * step, margins[k] * (1 - 1e-3)))
                of_site.append(sign * values[-1] / margins[k] * site.influence)
                of_draw.append(0 * own if small else own)
        return Estimates(
            values=[significant(own, _EXACT) for own in values],
            of_draw=triangle(_loosely_correlated(np.array(of_draw)) * np.array(errors)[:, None], _ROUGH),
            of_site=triangle(np.array(of_site), _ROUGH),
        )

    def _weights(self, cells: list[Bools]) -> list[float]:
        """The share of the site that one patient of each cell stands for.

        An empty cell takes that of a small one, so that filling it costs little; but at least enough to keep
        the error of its imagined disagreement.
        """
        sizes = list(map(self.groups.count, cells))
        each = [self.sample.value(cell) / max(size, 1) for cell, size in zip(cells, sizes, strict=True)]
        least = self.weight * math.sqrt(IMAGINED_WITH_CONTROLS / _HIDDEN)
        small = [own for own, size in zip(each, sizes, strict=True) if 0 < size < LEAST_IN_CELL]
        return [own or max(min(small, default=least), least) for own in each]

    def _shown(self, cells: list[Bools], moves: Floats, margins: Floats) -> Floats:
        """The shares moved in and out, as they may be shown. `cells` has those, and both agreements."""
        weights, least = self._weights(cells), IMAGINED_WITH_CONTROLS * self.weight
        for k in (0, 1):
            if self._is_small(cells[k] | cells[3 - k]):  # the reader hardly gave this answer
                agreeing = min(_HIDDEN * weights[3 - k], 0.9 * margins[1 - k])
                return np.array([least, margins[1 - k] - agreeing])[:: 1 - 2 * k]
        if not any(map(self._is_small, cells)):
            return moves
        shares, k = [*moves, *(margins - moves)], int(np.argmin(list(map(self.groups.count, cells))))
        wanted = (_HIDDEN * weights[k] - shares[k]) * (1 if k < 2 else -1)
        return moves + max(min(wanted, min(shares[2:]) - least / 4), least / 4 - moves.min())

    def continuous(self) -> Estimates | None:
        if self.home.scale.discrete or not (own := self.tally.label) or not own.spreads:
            return None
        # The site's mean is known, and goes as coarsely as it does in its other totals.
        step = math.sqrt(own.spreads[0].value / self.home.counts.sum()) / 4
        rounding = rounded_for(own.site.value, step) - own.site.value
        return _exact(self.tally, [own.site + rounding, own.reader + rounding, own.covariance, *own.spreads])

    def confusion(self) -> list[list[float]]:
        """Off its diagonal, which follows from the site's shares. With a small cell, in steps of five."""
        if (table := self.tally.confusion) is None:
            return []
        step = significant(LEAST_IN_CELL * self.weight, 2) if self.masked else 1e-6
        return list(np.clip(np.rint(table / step) * step * (1 - np.eye(len(table))), 0, 1).round(6).tolist())


def _in_and_out(means: Means) -> tuple[Stat, Stat]:
    """The shares that the reader moved into a class or over a boundary, and out of it."""
    out = means.site - means.site * means.reader - means.covariance
    return means.reader - means.site + out, out


def _loosely_correlated(influences: Floats) -> Floats:
    """A root of their correlations, rounded. An estimate with no influences is independent of the rest."""
    directions = influences / np.maximum(np.linalg.norm(influences, axis=1, keepdims=True), TINY)
    correlations = np.rint(directions @ directions.T / _CORRELATION_STEP) * _CORRELATION_STEP
    np.fill_diagonal(correlations, 1.0)
    variances, axes = np.linalg.eigh(correlations)
    root = axes * np.sqrt(np.maximum(variances, 0))
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))
