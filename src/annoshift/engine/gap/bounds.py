"""From a gap's ends to its bounds, and to whether a gap is found."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from scipy.optimize import brentq
from scipy.special import ndtr, owens_t

from annoshift.core.evidence import Direction, Evidence, Gap, Modelled, clearest
from annoshift.core.rules import Rules, critical
from annoshift.stats.influence import TINY, Stat

# The ends' errors correlate by about the root of the share of the label's variance that the score explains.
_WEAK_SCORE = 0.6


@dataclass(frozen=True)
class Ends:
    """The gap if cases were selected on the inputs, and if they were selected on the label."""

    forward: Stat
    reverse: Stat
    difference: Stat  # of the raw labels
    unit: float  # the r of the rules' margins
    residual_sd: float  # of what the inputs leave of the label: the allowance's unit
    possible: tuple[float, float] = (-math.inf, math.inf)  # what the label's range allows
    unseen_variance: float = 0.0  # what labels too rare to have turned up would have added
    per_sd: tuple[float, float] = (0.0, 0.0)  # how far each end moves if B's score is off by one SD

    @classmethod
    def of(cls, home: Stat, away: Stat, expected: Stat, moved: Stat, *rest: Any) -> "Ends":
        """From the mean label of the domain that sets the standard, and of the other.

        `expected` is what the first's graders would give the other's cases, if those were selected on the
        inputs. `moved` is how far case mix moved the mean label, if they were selected on the label.
        """
        return cls(away - expected, away - home - moved, away - home, *rest)

    def mirrored(self) -> "Ends":
        """The same, with A and B exchanged."""
        stats = (stat * -1.0 for stat in (self.forward, self.reverse, self.difference))
        forward, reverse, difference = stats
        return replace(self, forward=forward, reverse=reverse, difference=difference, possible=(-1.0, 1.0))


@dataclass(frozen=True)
class Doubts:
    """What the bounds must allow for, besides sampling error."""

    unmoved: bool  # the score shows no hint of a change, so the two ends estimate one value
    allowance: float = 0.0  # for unrecorded causes, in SDs of the label's residual
    reverse_weight: float = 1.0  # how far the reverse end counts, from 0 to 1
    offset: bool = True  # B's instruments may read higher or lower than A's
    other_range: bool = False  # the domains cover other ranges of severity, which can mimic a gap
    blind: bool = False  # the score can't be relied on, so any part of the labels' difference may be grading
    scanners: float = 0.0  # the SD of the offset that they may give the score, in the score's SDs


def room(mean: Stat, least: float, most: float) -> tuple[float, float]:
    """The gaps that a mean label leaves possible on a scale with these ends, allowing for its own error."""
    low, high = mean.value - most - 3 * mean.se, mean.value - least + 3 * mean.se
    return max(low, least - most), min(high, most - least)


def joint_critical(correlation: float, confidence_level: float) -> float:
    """The z that two correlated estimates of one value both exceed as rarely as one exceeds the usual z.

    It is never under the one-sided z, so the interval keeps its level if the two values part after all.
    A weak score often misses a selection on the label, which parts them, so it gets the usual z.
    """
    usual, floor = critical(confidence_level), critical(confidence_level, sides=1)
    if correlation < _WEAK_SCORE:
        return usual
    correlation = min(correlation, 1.0)

    def excess(z: float) -> float:
        both = ndtr(-z) - 2 * owens_t(z, math.sqrt((1 - correlation) / (1 + correlation)))
        return float(both - (1 - confidence_level) / 2)

    if excess(floor) <= 0:
        return floor
    return usual if excess(usual) >= 0 else float(brentq(excess, floor, usual))


def bound(ends: Ends, rules: Rules, doubts: Doubts, tolerance: float) -> Gap:
    """The bounds, which are clear of zero exactly when a gap is found.

    They span both ends with their errors, and the forward end with the allowance. Where a rival reading
    would explain a gap away, they reach out to that reading too.
    """
    forward, usual = ends.forward, critical(rules.confidence_level)
    z = usual
    if doubts.unmoved and not doubts.allowance:
        scale = max(forward.se * ends.reverse.se, TINY**2)
        z = joint_critical(float(forward.influence @ ends.reverse.influence) / scale, rules.confidence_level)

    def interval(end: Stat, more: float = 0.0) -> tuple[float, float]:
        half = math.hypot(end.margin_of_error(z), z * math.sqrt(ends.unseen_variance), z * more)
        return end.value - half, end.value + half

    def spanning(*values: float) -> tuple[float, float]:
        low, high = (min(max(x, ends.possible[0]), ends.possible[1]) for x in (min(values), max(values)))
        return low, high

    reverse = forward + (ends.reverse - forward) * doubts.reverse_weight
    first, second = spanning(forward.value)[0], spanning(reverse.value)[0]
    # One observed shift is the patients' or the scanners', so the two allowances don't add up.
    unrecorded = max(doubts.allowance * ends.residual_sd, doubts.scanners * ends.per_sd[0])
    low, high = spanning(*interval(forward, unrecorded), *interval(reverse))
    way = direction(low, high, min(abs(first), abs(second)), rules.gap_margin * ends.unit)
    shares, doubted = _shares(ends, rules, doubts.unmoved), doubts.other_range or doubts.blind
    if not doubts.offset and not doubts.unmoved:
        shares = "agree"
    found = way if shares == "agree" and not doubted else None

    rivals = [] if found else [0.0]
    if doubts.scanners and way:
        # Sicker patients, whose rise in the score a scanner has hidden, look just like a gap.
        least, most = interval(ends.reverse, doubts.scanners * ends.per_sd[1])
        rivals.append(min(max(least, 0.0), high) if way == "higher" else max(min(most, 0.0), low))
    if doubts.blind or doubts.scanners:
        rivals += interval(ends.difference)
    elif way and doubts.offset and not (found and doubts.unmoved):
        # With one case mix and an offset in the inputs, the gap is the labels' whole difference.
        whole, error = ends.difference.value, ends.difference.margin_of_error(z)
        rivals.append(min(whole - error, high) if way == "higher" else max(whole + error, low))
    low, high = spanning(low, high, *rivals)
    found = found if low > 0 or high < 0 else None
    plain = spanning(*interval(forward), *interval(ends.reverse))
    model = Modelled(*plain, (interval(forward)[1] - forward.value) / z, usual, ends.possible)
    return Gap(first, second, low, high, found, tolerance, shares, way is not None and not found, model)


def widened(gap: Gap, sd: float) -> Gap:
    """A model's gap, with bounds that allow for at least this much error besides that of sampling."""
    if gap.model is None or not sd:
        return gap
    half, (least, most) = gap.model.z * math.hypot(gap.model.error, sd), gap.model.possible
    return reaching(gap, max(gap.forward - half, least), min(gap.forward + half, most))


def reaching(gap: Gap, low: float, high: float) -> Gap:
    """The gap, with bounds that span these too. If these span zero, nothing is found or withheld."""
    clear = low * gap.forward > 0 and high * gap.forward > 0
    wider = replace(gap, low=min(gap.low, low), high=max(gap.high, high))
    return wider if clear else replace(wider, found=None, withheld=False)


def spanning_both(evidence: Evidence, other: Evidence) -> Evidence:
    """The evidence, with each gap's bounds stretched over those of another reading of the same labels."""

    def both(gap: Gap | None, second: Gap | None) -> Gap | None:
        return reaching(gap, second.low, second.high) if gap and second else gap

    pairs = zip(evidence.parts, other.parts, strict=True)
    parts = tuple(replace(part, gap=both(part.gap, second.gap)) for part, second in pairs)
    unordered = evidence.labels.difference is None
    return replace(evidence, parts=parts, gap=clearest(parts) if unordered else both(evidence.gap, other.gap))


def to_erase(evidence: Evidence) -> tuple[Gap | None, int | None]:
    """The gap that an offset would have to explain: the total, or else the clearest part's and its place."""
    total = None if evidence.labels.difference is None else evidence.gap
    if total and (total.found or total.withheld):
        return total, None
    if (gap := clearest(evidence.parts)) and (gap.found or gap.withheld):
        return gap, [part.gap for part in evidence.parts].index(gap)
    return None, None


def direction(low: float, high: float, size: float, margin: float) -> Direction | None:
    """Which way a gap lies, if its interval is clear of zero and its size is past the margin."""
    if size <= margin or low <= 0 <= high:
        return None
    return "higher" if low > 0 else "lower"


def _shares(ends: Ends, rules: Rules, unmoved: bool) -> Literal["agree", "same", "other"]:
    """An offset in the inputs fakes a gap but leaves the shares alone, so they must bear the gap out.

    The gap names the direction, so the test is one-sided. Once the score has visibly moved, an offset is a
    live reading, and the shares must differ as clearly as the score did.
    """
    one_sided = critical(rules.confidence_level, sides=1)
    towards = ends.difference * math.copysign(1.0, ends.forward.value)
    margin = rules.shares_margin * ends.unit
    if towards.z > (one_sided if unmoved else rules.shift_z) and towards.value > margin / (
        2 if unmoved else 1
    ):
        return "agree"
    same = abs(towards.value) + towards.margin_of_error(one_sided) <= rules.same_shares_margin * ends.unit
    return "same" if same else "other"
