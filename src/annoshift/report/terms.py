"""Names, numbers and units, as every report spells them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from annoshift.core.evidence import Estimate, Part
from annoshift.core.scale import BINARY, Scale
from annoshift.util.words import LONGEST_NAME, among, count, listing, quote, short


def called(domain: str, most: int = LONGEST_NAME) -> str:
    """A domain that is only numbered, or called `a`, would be lost among a sentence's numbers and words."""
    if domain.isdecimal() or re.fullmatch("[a-z]", domain):
        return f"domain {short(domain, most)}"
    return among(domain, (), short(domain, most))


def names(items: Iterable[str], most: int = 4) -> str:
    every = tuple(items)
    return listing(
        (short(among(name, every)) for name in every), most + (len(every) == most + 1), quoted=False
    )


def fixed(value: float, decimals: int, *, signed: bool = False) -> str:
    if not math.isfinite(value):
        return "n/a"
    rounded = round(value, decimals) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{decimals}f}"


def percent(share: float) -> str:
    """A share that isn't none or all never reads as 0% or 100%."""
    nearest_end = min(share, 1 - share)
    if 0 < nearest_end < 0.0005:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.{1 if 0 < nearest_end < 0.02 else 0}f}%"


def points_up(share: float) -> str:
    """A limit in points, rounded up so that it still holds."""
    return count(math.ceil(round(100 * share, 6)), "point")


def confidence(level: float) -> str:
    decimals = max(1, 1 - math.floor(math.log10(100 * (1 - level))))
    return f"{round(100 * level, decimals):g}%"


def _decimals_for(*values: float) -> int:
    """Enough decimals for two digits of the largest value."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    return min(max(1 - math.floor(math.log10(largest)), 0), 12) if largest else 1


def with_interval(estimate: Estimate | None, decimals: int = 2, *, signed: bool = False) -> str:
    if estimate is None:
        return "-"
    value, low, high = (
        fixed(x, decimals, signed=signed) for x in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} ({low} to {high})"


def share_with_interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return f"{percent(estimate.value)} ({percent(estimate.low)[:-1]} to {percent(estimate.high)[:-1]})"


def _span_decimals(low: float, high: float, most: int) -> int:
    """Enough to tell an interval's ends from each other and, within reason, from zero."""
    decimals = min(_decimals_for(low, high), most)
    ends = round(low, decimals), round(high, decimals)
    hidden = any(end and not shown for end, shown in zip((low, high), ends, strict=True))
    return decimals + (hidden or ends[0] == ends[1])


def span(low: float, high: float, *, factor: float = 1.0, signed: bool = True, most_decimals: int = 1) -> str:
    decimals = _span_decimals(low * factor, high * factor, most_decimals)
    return " to ".join(fixed(end * factor, decimals, signed=signed) for end in (low, high))


class Units:
    """The words for a label's levels and units."""

    def __init__(self, scale: Scale) -> None:
        self._scale = scale

    @property
    def scale(self) -> Scale:
        return self._scale

    @property
    def positive(self) -> str:
        levels = self.scale.levels
        return "positive" if levels == BINARY.levels else self.quoted(levels[-1])

    @property
    def factor(self) -> float:
        return 100.0 if self.scale.unit == "rate" else 1.0

    @property
    def unit(self) -> str:
        return {"rate": "points", "grades": "grades", "label": "label units"}[self.scale.unit]

    def level(self, level: str, most: int = LONGEST_NAME) -> str:
        """After a cut, 0 and 1 are no labels of the user's."""
        if self.scale == BINARY:
            return "Positive" if level == BINARY.levels[-1] else "Negative"
        return among(level, self.scale.levels, short(among(level, self.scale.levels), most))

    def quoted(self, level: str) -> str:
        return quote(among(level, self.scale.levels))

    @property
    def _most_decimals(self) -> int:
        """Finer than this is noise. A continuous label may be on any scale."""
        return {"rate": 1, "grades": 2, "label": 12}[self.scale.unit]

    def amount(self, value: float, *, signed: bool = True) -> str:
        value *= self.factor
        return fixed(value, min(_decimals_for(value), self._most_decimals), signed=signed)

    def ends(self, low: float, high: float, *, signed: bool = True) -> str:
        return span(low, high, factor=self.factor, signed=signed, most_decimals=self._most_decimals)

    def span(self, low: float, high: float) -> str:
        return f"{self.ends(low, high)} {self.unit}"

    def mean(self, estimate: Estimate | None, *, interval: bool = False) -> str:
        """A domain's positive rate or mean label."""
        if estimate is None:
            return "-"
        if self.scale.yes_no:
            return share_with_interval(estimate) if interval else percent(estimate.value)
        decimals = 2 if self.scale.discrete else _decimals_for(estimate.high - estimate.low or estimate.value)
        return with_interval(estimate, decimals) if interval else fixed(estimate.value, decimals)

    def part(self, part: Part) -> str:
        """Such as `1 against 2`."""
        if not self.scale.ordered:
            return self.quoted(part.name)
        if not self.scale.discrete:
            return f"labels {part.levels[-1]}"
        return " against ".join(short(among(level, self.scale.levels), 30) for level in part.levels)

    def grades(self, direction: str) -> str:
        """What B does that A wouldn't, given that it grades `higher` or `lower`."""
        if self.scale.yes_no:
            return f"calls {'more' if direction == 'higher' else 'fewer'} cases {self.positive}"
        return f"gives {direction} {self.scale.noun}s"


def joined(*sentences: str) -> str:
    """Those that aren't empty, as one paragraph."""
    return " ".join(filter(None, sentences))


def raised(line: str) -> str:
    return line[0].upper() + line[1:]


def lowered(line: str) -> str:
    return line[0].lower() + line[1:]
