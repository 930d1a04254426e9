"""One diagnosis's domains and verdict, as its report spells them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from annoshift.core.result import ManyResults, Result
from annoshift.core.scale import Scale
from annoshift.core.verdicts import Verdict
from annoshift.questions.diagnose.prose.scanner_words import matching
from annoshift.report.terms import Units, called, confidence, lowered
from annoshift.util.words import among, count, listing

TITLES: dict[Verdict, str] = {
    "no_shift": "No shift",
    "annotation": "Annotation shift",
    "prevalence": "Prevalence shift",
    "prevalence_and_annotation": "Prevalence and annotation shift",
    "recoverable_acquisition": "Inputs differ, corrected",
    "nonrecoverable_acquisition": "Inputs differ, not correctable",
    "acquisition": "Inputs differ, no correction tried",
    "inconclusive": "Inconclusive",
}


def comparisons(result: ManyResults) -> dict[str, Result]:
    """The comparisons, with names that stay apart from every other domain's when they are shortened."""
    every = (*result.comparisons, *filter(None, [result.reference]))

    def named(one: Result) -> Result:
        a, b = (replace(side, name=among(side.name, every)) for side in (one.a, one.b))
        return replace(one, a=a, b=b, harmonised=one.harmonised and named(one.harmonised))

    return {among(name, every): named(one) for name, one in result.comparisons.items()}


@dataclass(frozen=True)
class Terms(Units):
    """The words for one diagnosis's domains, labels and units."""

    result: Result

    @property
    def a(self) -> str:
        return called(among(self.result.a.name, self._domains))

    @property
    def b(self) -> str:
        return called(among(self.result.b.name, self._domains))

    @property
    def _domains(self) -> tuple[str, str]:
        return self.result.a.name, self.result.b.name

    @property
    def scale(self) -> Scale:
        return self.result.scale

    @property
    def grouped(self) -> bool:
        return any(side.groups < side.rows for side in (self.result.a, self.result.b))

    @property
    def interval(self) -> str:
        """What a sampling interval is called."""
        return f"{confidence(self.result.confidence_level)} interval"

    @property
    def range(self) -> str:
        """What the gap's bounds are called. A model's rest on assumptions, so they have no level."""
        return self.interval if self.result.measured else "the model's bounds"

    @property
    def measure(self) -> str:
        """What the domains' labels are compared by."""
        if self.scale.yes_no:
            return "positives" if self.positive == "positive" else f"the share of {self.positive}"
        if not self.scale.ordered:
            parts = self.result.annotation.parts or self.result.final.evidence.parts
            leading = [
                part for part in parts if part.gap and (part.gap.low, part.gap.high) == self.result.bounds
            ]
            return f"the share of {self.quoted(leading[0].name)}" if leading else "a class's share"
        return f"the mean {self.scale.noun}"

    @property
    def average(self) -> str:
        """The measure, as the subject of a sentence."""
        return "the share of positives" if self.measure == "positives" else self.measure

    @property
    def small(self) -> str:
        """A gap within the user's tolerance needn't be small."""
        return "small" if self.result.declared.tolerance is None else "within your tolerance"

    def column(self, name: str) -> str:
        """A column's name, for `short`, `quote` or `listing`."""
        return among(name, (column.name for column in self.result.columns))


def in_places(result: Result) -> bool:
    """The labels run higher or lower at some boundary, but aren't shown to on average."""
    found = result.annotation
    spans_zero = found.low is not None and found.high is not None and found.low <= 0 <= found.high
    return found.kind in ("higher", "lower") and spans_zero


def outcome(result: Result) -> str:
    """A verdict in a few words, with what followed a correction."""
    title = TITLES[result.verdict]
    if claimed_beside_inputs(result):
        return f"Annotation shift; {lowered(title)}"
    return f"{title}; then {lowered(TITLES[result.harmonised.verdict])}" if result.harmonised else title


def claimed_beside_inputs(result: Result) -> bool:
    """Grading is shown to differ, although the verdict is about inputs that weren't corrected."""
    return (
        "acquisition" in result.verdict and not result.harmonised and result.annotation.status == "detected"
    )


def opposed(result: Result) -> bool:
    paired, severity = result.evidence.paired, result.evidence.severity
    if result.reread and result.annotation.basis == "reread":
        return result.reread.opposed
    return paired.opposed if paired else severity is not None and severity.inverted


def correction(repeated: Result, most: int = 3) -> str:
    """Such as `leaving out 'chol'`. More than `most` columns are only counted."""
    done = repeated.correction
    if done and done.images:
        return matching(done.images)
    steps = [("leaving out", done.dropped), ("evening out the gaps in", done.blanked)] if done else []
    return " and ".join(
        f"{verb} {listing(columns, most) if len(columns) <= most else count(len(columns), 'column')}"
        for verb, columns in steps
        if columns
    )
