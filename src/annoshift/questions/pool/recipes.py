"""The five recipes. Whatever one learns, it learns from the training rows that it is given."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Sample
from annoshift.core.held_out import HeldOut
from annoshift.core.result import Fitted, Result
from annoshift.core.rules import Declared, Rules
from annoshift.engine.evidence.gather import gather
from annoshift.engine.verdict.conclude import conclude
from annoshift.questions.align.labels import Alignment, aligned, known_labels
from annoshift.questions.align.weights import case_mix_weights
from annoshift.questions.diagnose.prose.advice import can_align
from annoshift.questions.pool.heads import Penalty, fit
from annoshift.questions.pool.sites import Sites
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.ledger import Batch, Ledger
from annoshift.questions.reread.settle import settle
from annoshift.stats.logistic import with_intercept

_SHARES = (1.0, 0.3, 0.1, 0.03)  # how much a case of B may count for, on average, when B is weighted


@dataclass(frozen=True)
class Known:
    """What the user gave besides the cases, for finding a gap."""

    rules: Rules
    declared: Declared
    ledger: Ledger
    same_reader: bool


class Recipes:
    """Each recipe's targets, weights and head. Arrays have a row for every case, in `train` or not."""

    def __init__(self, sites: Sites, known: Known, train: Bools) -> None:
        self.sites, self.known, self.train = sites, known, train
        self._inner_folds = np.where(train, sites.folds, -1)

    def predict(self, recipe: str, rows: Ints) -> Floats:
        """For those rows of A."""
        train = self.train & self.sites.in_a if recipe == "a_only" else self.train
        return self.predict_from(recipe, np.flatnonzero(train), rows)

    def predict_from(self, recipe: str, part: Ints, rows: Ints) -> Floats:
        """For those `rows` as if they were A's, by a head trained on a `part` of the training rows."""
        sites, penalty = self.sites, self.penalty(recipe)
        if recipe == "site_term":
            x, new = sites.with_terms(part, penalty.site_weight), sites.with_terms(rows, 0)
        else:
            inputs = sites.alone if recipe == "a_only" else sites.both
            x, new = inputs[part], inputs[rows]
        targets = self.soft_labels if recipe == "aligned" else sites.targets
        weights = self.weights[part] if recipe == "weighted" else None
        return fit(sites.scale, x, targets[part], weights, penalty)(new)

    def penalty(self, recipe: str) -> Penalty:
        return self._penalty_alone if recipe == "a_only" else self._penalty_of_both

    @cached_property
    def _penalty_alone(self) -> Penalty:
        sites, own = self.sites, self.sites.in_a
        return Penalty.chosen(sites.scale, sites.alone, sites.targets[own], self._inner_folds[own])

    @cached_property
    def _penalty_of_both(self) -> Penalty:
        """With free terms for the sites, so that a gap between them isn't taken for noise."""
        sites, rows = self.sites, np.flatnonzero(self.train)
        return Penalty.chosen(
            sites.scale, sites.with_terms(rows, 1000), sites.targets[rows], sites.folds[rows]
        )

    @cached_property
    def weights(self) -> Floats:
        """Those of `align`, which give each site A's case mix, times how much a case of B should count."""
        weights = np.ones(len(self.train))
        for rows, result, cases in self._diagnoses:
            with np.errstate(invalid="ignore"):  # a site with none of A's labels gets no weight
                weights[rows] = np.nan_to_num(case_mix_weights(result, cases, cases.y))
        return np.where(self.sites.in_a, 1.0, weights * self._best_share(weights))

    @cached_property
    def soft_labels(self) -> Floats:
        """Each class's chance by A's graders, or the label that they would give on average."""
        scale, targets = self.sites.scale, self.sites.targets.copy()
        for rows, found in self.alignments:
            if found.chances is None:
                targets[rows, 0] = found.labels
            else:
                targets[rows] = (
                    found.chances @ np.array(scale.values)[:, None] if scale.ordered else found.chances
                )
        return targets

    @cached_property
    def alignments(self) -> list[tuple[Ints, Alignment]]:
        """What `align --trust-model` does, for the rows of each site in which a gap is found."""
        return [
            (rows, aligned(result, cases, known_labels(result, cases)))
            for rows, result, cases in self._diagnoses
            if result.annotation.status == "detected" and can_align(result)
        ]

    @cached_property
    def _diagnoses(self) -> list[tuple[Ints, Result, Cases]]:
        """Each other site's training rows, and their diagnosis against A's."""
        each = [np.flatnonzero(self.train & (self.sites.site == k)) for k in range(len(self.sites.names))]
        found = [(rows, self._diagnosis(each[0], rows)) for rows in each[1:] if len(rows)]
        return [(rows, result, Cases(result)) for rows, result in found]

    def _diagnosis(self, of_a: Ints, of_b: Ints) -> Result:
        sites, known, rows = self.sites, self.known, np.r_[of_a, of_b]
        names = sites.names[0], sites.names[sites.site[of_b[0]]]
        held_out = HeldOut(
            sites.scale,
            sites.y[rows],
            sites.site[rows] > 0,
            sites.groups[rows],
            by_a=self._severity[rows, 0] if sites.scale.ordered else self._severity[rows],
            case_mix=None if sites.case_mix is None else sites.case_mix[rows],
        )
        gathered = gather(held_out, known.rules, known.declared)
        a, b = (Sample(name, None, sites.y[own]) for name, own in zip(names, (of_a, of_b), strict=True))
        fitted = Fitted(a, b, np.arange(len(rows)), held_out, gathered.score)
        result = replace(conclude(gathered, names, "not_tried"), fitted=fitted)
        if batches := tuple(self._rereads(names)):
            return settle(result, Ledger(batches), same_reader=known.same_reader)[0]
        return result

    @cached_property
    def _severity(self) -> Floats:
        """Each training row's prediction as a case of A, by a head that never saw its patient."""
        sites, folds = self.sites, self._inner_folds
        predictions = np.zeros(sites.targets.shape)
        for fold in np.unique(folds[self.train]):
            part, rows = np.flatnonzero(self.train & (folds != fold)), np.flatnonzero(folds == fold)
            predictions[rows] = self.predict_from("site_term", part, rows)
        return predictions

    def _rereads(self, names: tuple[str, str]) -> Iterator[Batch]:
        """Those of the training rows alone, numbered as those rows now are."""
        for batch in self.known.ledger.of(*names).batches:
            kept = np.flatnonzero(self.train[self.sites.site == self.sites.names.index(batch.site)])
            new = {row: place for place, row in enumerate(kept.tolist())}
            if answers := {new[row]: own for row, own in batch.answers.items() if row in new}:
                strata = batch.strata and {new[row]: own for row, own in batch.strata.items() if row in new}
                after = [new[row] for row in batch.after if row in new]
                yield replace(batch, answers=answers, strata=strata, after=after)

    def _best_share(self, weights: Floats) -> float:
        """The share at which least squares best predicts A's training rows, by cross-validation."""
        sites, folds = self.sites, self._inner_folds
        x, used = with_intercept(sites.both), np.unique(folds[self.train])
        ridge = np.diag(np.r_[0.0, np.full(x.shape[1] - 1, self._penalty_of_both.least_squares)])

        def products(rows: Bools) -> Floats:
            own = x[rows]
            return np.asarray((own.T * weights[rows]) @ np.hstack([own, sites.targets[rows]]))

        of_a, of_b = (
            np.array([products(side & (folds == fold)) for fold in used])
            for side in (sites.in_a, ~sites.in_a)
        )
        errors = np.zeros(len(_SHARES))
        for k, fold in enumerate(used):
            test = np.flatnonzero(sites.in_a & (folds == fold))
            for at, share in enumerate(_SHARES if len(test) else ()):
                trained = of_a.sum(axis=0) - of_a[k] + share * (of_b.sum(axis=0) - of_b[k])
                slopes = np.linalg.solve(trained[:, : len(ridge)] + ridge, trained[:, len(ridge) :])
                errors[at] += ((x[test] @ slopes - sites.targets[test]) ** 2).sum()
        return _SHARES[int(errors.argmin())]
