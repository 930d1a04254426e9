"""From a gap's two ends to its interval, and to whether a gap is found."""

import math
from dataclasses import dataclass
from typing import Literal

from scipy.optimize import brentq
from scipy.special import ndtr, owens_t

from annoshift.evidence.findings import Direction, Gap
from annoshift.evidence.sampling import TINY, Stat
from annoshift.rules import Rules, critical


@dataclass(frozen=True)
class Ends:
    """The gap if cases were selected on the inputs, and if they were selected on the label."""

    forward: Stat
    reverse: Stat
    difference: Stat  # of the raw labels
    unit: float  # the r of the rules' margins
    possible: tuple[float, float] = (-math.inf, math.inf)  # what the label's range allows
    unseen_variance: float = 0.0  # what labels too rare to have turned up would have added

    def mirrored(self) -> "Ends":
        """The same, with A and B exchanged."""
        stats = (stat * -1.0 for stat in (self.forward, self.reverse, self.difference))
        forward, reverse, difference = stats
        return Ends(forward, reverse, difference, self.unit, (-1.0, 1.0), self.unseen_variance)


def joint_critical(correlation: float, confidence_level: float) -> float:
    """The z that two correlated estimates of one value both exceed as rarely as one exceeds the usual z.

    It is never under the one-sided z, so the interval keeps its level if the two values part after all.
    """
    usual, floor = critical(confidence_level), critical(confidence_level, sides=1)
    correlation = min(max(correlation, 0.0), 1.0)

    def excess(z: float) -> float:
        both = ndtr(-z) - 2 * owens_t(z, math.sqrt((1 - correlation) / (1 + correlation)))
        return float(both - (1 - confidence_level) / 2)

    if excess(floor) <= 0:
        return floor
    return usual if excess(usual) >= 0 else float(brentq(excess, floor, usual))


def bound(ends: Ends, rules: Rules, *, steady: bool) -> Gap:
    """Widen each end by its error. `steady` says that the score shows no change, so the ends meet."""
    forward, reverse = ends.forward, ends.reverse
    z = critical(rules.confidence_level)
    if steady:
        scale = max(math.sqrt(forward.variance * reverse.variance), TINY**2)
        z = joint_critical(float(forward.influence @ reverse.influence) / scale, rules.confidence_level)
    halves = [(end.value, z * math.sqrt(end.se**2 + ends.unseen_variance)) for end in (forward, reverse)]
    least, most = ends.possible
    first, second, low, high = (
        min(max(value, least), most)
        for value in (
            forward.value,
            reverse.value,
            min(value - half for value, half in halves),
            max(value + half for value, half in halves),
        )
    )
    found = direction(low, high, min(abs(first), abs(second)), rules.gap_margin * ends.unit)
    narrow = max(-low, high) <= rules.no_shift_margin * ends.unit
    return Gap(first, second, low, high, found, narrow, _shares(ends, rules, steady))


def direction(low: float, high: float, size: float, margin: float) -> Direction | None:
    """Which way a gap lies, if its interval is clear of zero and its size is past the margin."""
    if size <= margin or low <= 0 <= high:
        return None
    return "higher" if low > 0 else "lower"


def _shares(ends: Ends, rules: Rules, steady: bool) -> Literal["agree", "same", "other"]:
    """An offset in the inputs fakes a gap but leaves the shares alone, so they must bear the gap out.

    The gap names the direction, so the test is one-sided. Once the score has visibly moved, an offset is a
    live reading, and the shares must differ as clearly as the score did.
    """
    one_sided = critical(rules.confidence_level, sides=1)
    towards = ends.difference * math.copysign(1.0, ends.forward.value)
    margin = rules.shares_margin * ends.unit
    if towards.z > (one_sided if steady else rules.shift_z) and towards.value > margin / (2 if steady else 1):
        return "agree"
    same = abs(towards.value) + one_sided * towards.se <= rules.same_shares_margin * ends.unit
    return "same" if same else "other"
