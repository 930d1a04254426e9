"""Inputs that are free text, for which there is no correction."""

from dataclasses import replace

from annoshift._compare.fitter import Fitter
from annoshift.core.result import Result
from annoshift.features.columns import Encoded


class TextInputs:
    def __init__(self, fitter: Fitter, encoded: Encoded) -> None:
        gathered = fitter.fit(encoded)
        columns = fitter.differing_case_mix(encoded, gathered)
        self.uncorrected = replace(fitter.decide(gathered, "not_tried"), columns=columns)

    def obstacle(self) -> str:
        return "one domain's way of writing can't be turned into the other's"

    def without_correction(self) -> Result:
        return self.uncorrected

    corrected = without_correction
