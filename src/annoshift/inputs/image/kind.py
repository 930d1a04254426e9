"""Inputs that are images. The pixels are corrected, since an embedding's dimensions mean nothing alone."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.arrays import Ints
from annoshift.core.domain import Sample
from annoshift.core.result import Result
from annoshift.core.scanner import Look, Match, Stack
from annoshift.engine.evidence.gather import PLAINLY_APART, Gathered, with_invariant
from annoshift.engine.fitter import Fitter
from annoshift.engine.models.encoding import Columns, Encoded
from annoshift.engine.models.folds import spread_over
from annoshift.inputs.image import scanner
from annoshift.inputs.image.invariant import fit_invariant
from annoshift.inputs.image.scanner.colour import match_pictures
from annoshift.inputs.image.scanner.correction import judge, worth_trying
from annoshift.inputs.image.scanner.descriptors import LEAST_SIZE
from annoshift.inputs.image.scanner.estimate import sample_size
from annoshift.inputs.image.scanner.transforms import Change
from annoshift.inputs.table.correction import differing_case_mix
from annoshift.read.images.cache import digest
from annoshift.stats.influence import auroc

_TRIED, _STILL_PLAIN = 64, 0.9  # pictures a side, and the AUROC past which their match has failed
_SET_ASIDE = "Your score was set aside, and severity is judged from the images: {}."


class ImageInputs:
    def __init__(self, fitter: Fitter, encoded: Encoded) -> None:
        scores, fitter.bare = fitter.bare.scores, replace(fitter.bare, scores=None)
        self.fitter, self.first = fitter, fitter.fit(encoded)
        self.warnings: tuple[str, ...] = ()
        if scores is not None:
            theirs = fitter.weigh(replace(self.first.held_out, scores=scores))
            if doubt := _doubt_on_score(self.first, theirs):
                self.warnings = (_SET_ASIDE.format(doubt),)
            else:
                self.first = theirs
        self.columns = differing_case_mix(encoded, self.first, fitter.task.case_mix)
        self.uncorrected = self._told(fitter.decide(self.first, "not_tried"))

    @property
    def _size(self) -> int:
        return int(min(self._pixels(np.arange(1)).shape[1:3]))

    def obstacle(self) -> str | None:
        if self.first.held_out.scores is not None:
            return "your score can't be computed again on corrected images"
        return f"that takes images of {LEAST_SIZE} pixels across or more" if self._size < LEAST_SIZE else None

    def without_correction(self) -> Result:
        return self._told(self.fitter.decide(self._by_invariant_score(), "not_tried"))

    def corrected(self) -> Result:
        fitter, rows, samples = self.fitter, self.fitter.rows, self.fitter.samples
        fitter.settings.progress("Estimating how the scanners differ")
        known = {} if fitter.task.matches is None else fitter.task.matches
        match = known[fitter.names] = known.get(fitter.names) or self._match()
        after, matched = None, samples
        changes = Change(match.a, match.tints[0]), Change(match.b, match.tints[1])
        in_colour = self._pixels(np.arange(1)).ndim == 4  # whose encoder is slow
        if worth_trying(match) and not (in_colour and self._still_plain(changes)):
            matched = self._changed(samples[0], changes[0]), self._changed(samples[1], changes[1])
            table = Columns.stack([sample.X for sample in matched if sample.X is not None])
            after = fitter.fit(replace(table, order=rows.order).encode())
        found = judge(
            self.first, match, after, fitter.names, self._pixels, show_images=fitter.settings.show_images
        )
        if found.harmonised is None or after is None:
            return self._told(
                replace(fitter.decide(self._by_invariant_score(), "none"), scanner=found.scanner)
            )
        repeated = replace(fitter.completed(found.harmonised, after, matched), columns=self.columns)
        return self._told(replace(fitter.completed(found, self.first, samples), harmonised=repeated))

    def _match(self) -> Match:
        """It takes longer than all the models, so the cache keeps it, for as long as its code is the same."""
        rows, (a, b) = self.fitter.rows, self.fitter.samples
        assert a.pictures is not None and b.pictures is not None
        sides = [spread_over(np.flatnonzero(rows.in_b == side), sample_size(self._size)) for side in (0, 1)]
        used = a.pictures.followed_by([b.pictures]).take(rows.order[np.concatenate(sides)])
        code = [path.read_bytes() for path in sorted(Path(scanner.__file__).parent.glob("*.py"))]
        stored = used.remembered(
            digest(len(sides[0]), *code),
            lambda: json.dumps(asdict(match_pictures(*map(self._pixels, sides)))).encode(),
        )
        return Match.from_dict(json.loads(stored))

    def _still_plain(self, changes: tuple[Change, Change]) -> bool:
        """Whether a few matched pictures are still told apart at once, which spares embedding the rest."""
        from sklearn.linear_model import RidgeClassifier

        known, tried = [], []
        for sample, change in zip(self.fitter.samples, changes, strict=True):
            assert sample.pictures is not None and sample.X is not None
            rows = np.argsort(sample.pictures.keys, kind="stable")[: 10 * _TRIED]
            if len(rows) < 3 * _TRIED:
                return False
            known.append(sample.X.iloc[rows[_TRIED:]])
            tried.append(
                sample.pictures.take(rows[:_TRIED]).embedded(None if change == Change(Look()) else change)
            )
        x = pd.concat(known)[tried[0].columns].to_numpy()
        model = RidgeClassifier(alpha=len(x) * x.var(axis=0).mean()).fit(
            x, np.repeat([0, 1], list(map(len, known)))
        )
        return auroc(np.repeat([0, 1], _TRIED), model.decision_function(np.vstack(tried))) > _STILL_PLAIN

    def _by_invariant_score(self) -> Gathered:
        evidence = self.first.evidence
        if not evidence.unexplained or evidence.paired or evidence.lacking or self._size < LEAST_SIZE:
            return self.first
        return with_invariant(self.first, fit_invariant(self.fitter))

    def _told(self, result: Result) -> Result:
        return replace(result, columns=self.columns, warnings=self.warnings)

    def _pixels(self, rows: Ints) -> Stack:
        """The pictures of some stacked rows, all of one side."""
        stacked, samples = self.fitter.rows, self.fitter.samples
        in_b = bool(stacked.in_b[rows[0]])
        pictures = samples[in_b].pictures
        assert pictures is not None
        return pictures.pixels(stacked.order[rows] - in_b * len(samples[0].y))

    def _changed(self, sample: Sample, change: Change) -> Sample:
        assert sample.pictures is not None and sample.X is not None
        if change == Change(Look()):
            return sample
        X = sample.pictures.embedded(change, self.fitter.settings.progress)
        others = sample.X.drop(columns=X.columns).set_axis(X.index)
        return replace(sample, X=pd.concat([X, others], axis=1) if others.shape[1] else X)


def _doubt_on_score(ours: Gathered, theirs: Gathered) -> str | None:
    """Why the user's score can't stand for severity in both domains, if the images give a reason."""
    inputs, gap, other = ours.evidence.inputs, ours.evidence.gap, theirs.evidence.gap
    if ours.evidence.paired:
        return None
    differ = inputs is not None and inputs.auroc.low >= PLAINLY_APART and not ours.evidence.same_instruments
    if ours.evidence.unexplained or differ:
        return "they differ between the domains, and a scanner moves a score as sicker patients do"
    if ours.evidence.lacking or not (gap and gap.model and other):
        return None
    if (
        min(other.forward, other.reverse) > gap.model.high
        or max(other.forward, other.reverse) < gap.model.low
    ):
        return "the score differs between the domains in a way that the images don't bear out"
    return None
