"""Inputs that are the columns of a table. They are corrected by leaving columns out."""

from dataclasses import replace
from functools import partial

from annoshift.core.result import Result
from annoshift.core.verdicts import Search
from annoshift.engine.fitter import Fitter
from annoshift.engine.gap.bounds import spanning_both
from annoshift.engine.models.encoding import Encoded
from annoshift.engine.verdict.conclude import reconsider
from annoshift.inputs.table.correction import Attempt, search


class TableInputs:
    def __init__(self, fitter: Fitter, encoded: Encoded) -> None:
        self.fitter = fitter
        self.first = self._attempt(encoded)
        self.uncorrected = self._decide(self.first, "not_tried")

    def obstacle(self) -> str | None:
        scored = self.fitter.rows.scores is not None
        return "dropping columns can't correct a score that was computed from them" if scored else None

    def without_correction(self) -> Result:
        return self.uncorrected

    def corrected(self) -> Result:
        fitter, first = self.fitter, self.first
        assert fitter.rows.table is not None
        fitter.settings.progress("Looking for a correction")
        found = search(fitter.rows.table, first, self._attempt, fitter.rng) if first.unexplained else None
        if found is None:
            return self._decide(first, "none")
        correction, attempt = found
        repeated = replace(self._decide(attempt, "none"), correction=correction)
        if repeated.verdict == "nonrecoverable_acquisition":
            return self._decide(first, "none")
        # The dropped columns may describe the patients, and then the first diagnosis was the better.
        if correction.dropped and (allowance := repeated.evidence.allowance) and allowance.tau:
            repeated = reconsider(repeated, partial(spanning_both, other=first.gathered.evidence))
        return replace(self._decide(first, "found"), annotation=repeated.annotation, harmonised=repeated)

    def _attempt(self, encoded: Encoded, dropped: Encoded | None = None) -> Attempt:
        return Attempt.of(encoded, self.fitter.fit(encoded, dropped), self.fitter.task.case_mix)

    def _decide(self, attempt: Attempt, outcome: Search) -> Result:
        return replace(self.fitter.decide(attempt.gathered, outcome), columns=attempt.differing)
