"""Inputs that are free text, for which there is no correction."""

from dataclasses import replace

from annoshift.core.result import Result
from annoshift.engine.fitter import Fitter
from annoshift.engine.models.encoding import Encoded
from annoshift.inputs.table.correction import differing_case_mix


class TextInputs:
    def __init__(self, fitter: Fitter, encoded: Encoded) -> None:
        gathered = fitter.fit(encoded)
        columns = differing_case_mix(encoded, gathered, fitter.task.case_mix)
        self.uncorrected = replace(fitter.decide(gathered, "not_tried"), columns=columns)

    def obstacle(self) -> str:
        return "one domain's way of writing can't be turned into the other's"

    def without_correction(self) -> Result:
        return self.uncorrected

    corrected = without_correction
