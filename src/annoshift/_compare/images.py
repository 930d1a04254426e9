"""Inputs that are images. The pixels are corrected, since an embedding's dimensions mean nothing alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from annoshift._compare.fitter import Fitter
from annoshift.core.arrays import Ints
from annoshift.core.domain import Sample
from annoshift.core.result import Result
from annoshift.core.scanner import Grey, Look
from annoshift.features.columns import Encoded, Table
from annoshift.harmonise.scanner.correction import judge, worth_trying
from annoshift.harmonise.scanner.descriptors import LEAST_SIZE
from annoshift.harmonise.scanner.estimate import estimate, sample_size
from annoshift.harmonise.scanner.transforms import Change
from annoshift.harmonise.tables import Attempt
from annoshift.models.folds import spread_over


class ImageInputs:
    def __init__(self, fitter: Fitter, encoded: Encoded) -> None:
        self.fitter, self.first, case_mix = fitter, fitter.fit(encoded), fitter.task.case_mix
        declared = encoded.without(set(encoded.names) - set(case_mix))
        self.columns = Attempt.of(declared, self.first, case_mix).differing if declared.names else ()
        self.uncorrected = replace(fitter.decide(self.first, "not_tried"), columns=self.columns)

    @property
    def _size(self) -> int:
        return int(self._grey(np.arange(1)).shape[1])

    def obstacle(self) -> str | None:
        if self.fitter.rows.scores is not None:
            return "your score can't be computed again on corrected images"
        return f"that takes images of {LEAST_SIZE} pixels across or more" if self._size < LEAST_SIZE else None

    def corrected(self) -> Result:
        fitter, rows, samples = self.fitter, self.fitter.rows, self.fitter.samples
        fitter.settings.progress("Estimating how the scanners differ")
        sides = np.flatnonzero(~rows.in_b), np.flatnonzero(rows.in_b)
        match = estimate(*(self._grey(spread_over(side, sample_size(self._size))) for side in sides))
        after, matched = None, samples
        if worth_trying(match):
            matched = self._changed(samples[0], match.a), self._changed(samples[1], match.b)
            table = Table.stack([sample.X for sample in matched if sample.X is not None])
            after = fitter.fit(replace(table, order=rows.order).encode())
        found = judge(
            self.first, match, after, fitter.names, self._grey, show_images=fitter.settings.show_images
        )
        repeated = found.harmonised
        if repeated is not None and after is not None:
            repeated = replace(fitter.completed(repeated, after, matched), columns=self.columns)
        return replace(
            fitter.completed(found, self.first, samples), columns=self.columns, harmonised=repeated
        )

    def _grey(self, rows: Ints) -> Grey:
        """The pictures of some stacked rows, all of one side."""
        stacked, samples = self.fitter.rows, self.fitter.samples
        in_b = bool(stacked.in_b[rows[0]])
        pictures = samples[in_b].pictures
        assert pictures is not None
        return pictures.pixels(stacked.order[rows] - in_b * len(samples[0].y))

    def _changed(self, sample: Sample, look: Look) -> Sample:
        assert sample.pictures is not None and sample.X is not None
        if look == Look():
            return sample
        X = sample.pictures.embedded(Change(look), self.fitter.settings.progress)
        others = sample.X.drop(columns=X.columns).set_axis(X.index)
        return replace(sample, X=pd.concat([X, others], axis=1) if others.shape[1] else X)
