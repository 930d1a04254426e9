"""A site's re-reads, to the totals that leave it.

The gap's interval rests on the table of the site's labels against the reader's, and a hundred re-reads often
leave a cell of that with a few patients. Then cases are moved within the table so that both of its margins,
which give the gap, stay as they are, and that cell counts as three patients whatever it held.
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
_EXACT, _ROUGH = 6, 2  # digits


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
        for means, (given, read) in zip(self.tally.splits, self.sides, strict=True):
            site, margins = means.site, (1 - means.site.value, means.site.value)
            cells, moves = (read & ~given, given & ~read), _in_and_out(means)
            shift = self._shift([*cells, ~given & ~read, given & read], [own.value for own in moves], margins)
            values.append(significant(site.value, _EXACT))
            of_site.append(site.influence)
            of_draw.append(0 * site.influence)
            errors.append(0.0)
            for move, cell, margin, sign in zip(moves, cells, margins, (-1, 1), strict=True):
                margin, value = max(margin, TINY), move.value + shift
                own = move.influence - sign * move.value / margin * site.influence
                small = self.groups.count(cell) < LEAST_IN_CELL
                # The variance of a share of a margin is about this, times a patient's weight.
                old, new = (max(share * (1 - share / margin), share / 10) for share in (move.value, value))
                errors.append(math.sqrt(new * (self._weight(cell) if small else own @ own / max(old, TINY))))
                values.append(
                    max(round(2 * value / self.weight), 0.5)
                    * significant(self.weight / 2, 3)
                    * (margin > TINY)
                )
                of_site.append(sign * min(values[-1] / margin, 1) * site.influence)
                of_draw.append(0 * own if small else own)
        return Estimates(
            values=[significant(own, _EXACT) for own in values],
            of_draw=triangle(_loosely_correlated(np.array(of_draw)) * np.array(errors)[:, None], _ROUGH + 1),
            of_site=triangle(np.array(of_site), _ROUGH + 1),
        )

    def _weight(self, cell: Bools) -> float:
        """The share of the site that one patient of this cell stands for."""
        return self.sample.value(cell) / self.groups.count(cell) if cell.any() else self.weight

    def _shift(self, cells: list[Bools], moves: list[float], margins: tuple[float, float]) -> float:
        """What to add to both kinds of disagreement, and so take from both kinds of agreement."""
        if not any(map(self._is_small, cells)):
            return 0.0
        shares = [*moves, *(margin - move for margin, move in zip(margins, moves, strict=True))]
        k = int(np.argmin([self.groups.count(cell) for cell in cells]))
        wanted = _HIDDEN * self._weight(cells[k]) - shares[k]
        least = IMAGINED_WITH_CONTROLS * self.weight
        return max(min(wanted if k < 2 else -wanted, min(shares[2:]) - least), least - min(moves))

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
