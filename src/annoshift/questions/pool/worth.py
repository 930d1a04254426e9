"""What B is worth in cases of A, read from A's learning curve.

The loss is taken to fall as a power of the number of cases. The power is at most 1, as for a small model
that is nearly right, and may be near 0, where each doubling gains as much as the last. The limits allow for
both, since three points fix the power only roughly.
"""

import math

from scipy.special import stdtrit

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Estimate
from annoshift.core.rules import critical
from annoshift.questions.pool.records import Worth
from annoshift.stats.influence import Stat

PARTS = (4, 2, 1)  # the curve is of a quarter, a half and all of A's training cases
REACH = 4  # times A's training cases, past which the curve isn't extended
_POWERS = (0.01, 1.0)


def worth_of(
    change: Estimate, curve: list[Stat], doublings: Floats, cases: float, size_b: int, level: float
) -> Worth | None:
    """`change` is what B does to the loss, and `doublings` are repeated measures of the curve's last fall."""
    earlier, last = curve[0] - curve[1], curve[1] - curve[2]
    repeats = len(doublings)
    by_deal = float(stdtrit(repeats - 1, (1 + level) / 2) * doublings.std(ddof=1)) / math.sqrt(repeats)
    margin = max(by_deal, last.margin_of_error(critical(level)))
    most = (REACH - 1) * cases
    if last.value <= margin:  # a curve that may be flat sets only a lower limit, and only to a clear gain
        if change.high >= 0 or last.value + margin <= 0:
            return None
        least = _more_cases(-change.high / (last.value + margin), _POWERS[0], cases)
        return Worth(None, round(min(least, most, size_b)), None)
    falls = last.value - margin, last.value + margin
    limits = [
        _more_cases(-end / fall, power, cases)
        for end in (change.low, change.high)
        for fall in falls
        for power in _POWERS
    ]
    power = math.log2(min(max(earlier.value / last.value, 2 ** _POWERS[0]), 2 ** _POWERS[1]))
    likely = _more_cases(-change.value / last.value, power, cases)
    return Worth(
        round(min(likely, size_b)) if likely <= most else None,
        round(min(*limits, most, size_b)),
        round(max(limits)) if max(limits) <= most else None,
    )


def _more_cases(gain: float, power: float, cases: float) -> float:
    """How many more cases bring a `gain`, given as a multiple of what the last doubling brought."""
    left = 1 - gain * (2**power - 1)  # the share that then remains of the loss that more cases could remove
    return cases * (left ** (-1 / power) - 1) if left > 0.01 else math.inf
