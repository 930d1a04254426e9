"""Every threshold that turns evidence into a verdict."""

import math
from dataclasses import dataclass, fields, replace
from statistics import NormalDist

from annoshift.util.errors import InputError

_NORMAL = NormalDist()
_TOTALS_SHARE = 0.8  # of the error rate, where the boundaries between labels are tested too


@dataclass(frozen=True, kw_only=True)
class Rules:
    """Thresholds for the verdict; docs/method.md gives the reason for each.

    Margins are multiples of r: the pooled share of the rarer class, or for grades and continuous labels
    the label's pooled SD.

    Parameters
    ----------
    confidence_level : float
        Of every interval.
    min_class_rows : int
        The fewest patients on each side of a label boundary, in each domain.
    gap_margin : float
        A smaller gap than this, times r, is never claimed.

    The other fields are in docs/method.md.

    Examples
    --------
    >>> import annoshift
    >>> from annoshift.cli.demo import tables
    >>> rules = annoshift.Rules(confidence_level=0.99)
    >>> annoshift.diagnose(tables(), label="grade", group="patient", rules=rules).confidence_level
    0.99
    """

    confidence_level: float = 0.95
    min_class_rows: int = 20
    min_auroc: float = 0.6
    gap_margin: float = 0.05
    shares_margin: float = 0.05
    same_shares_margin: float = 0.2
    no_shift_margin: float = 0.25
    mean_shift: float = 0.1
    log_spread_shift: float = 0.2
    alike_log_spread: float = 0.02
    excess_nats: float = 0.005
    shift_z: float = 2.58
    slope_ratio: float = 0.75
    slope_z: float = 3.0
    max_auroc_loss: float = 0.02
    max_mean_shift: float = 2.0
    least_allowance: float = 0.1
    max_auroc_left: float = 0.1

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise InputError(f"The rule {field.name} is {value!r}. Give it a number, 0 or more.")
        for name, least in (("confidence_level", 0.5), ("slope_ratio", 0.0)):
            if not least < getattr(self, name) < 1:
                raise InputError(f"The rule {name} is {getattr(self, name)}. Keep it between {least} and 1.")


@dataclass(frozen=True)
class Declared:
    """What only the user can know."""

    same_instruments: bool = False  # so any difference in the inputs is the patients'
    tolerance: float | None = None  # the largest gap that doesn't matter, in the gap's unit


def critical(confidence_level: float, *, sides: int = 2) -> float:
    """The z at which a normal interval, or a one-sided bound, has this confidence."""
    return -_NORMAL.inv_cdf((1 - confidence_level) / sides)


def bonferroni(rules: Rules, tests: float) -> Rules:
    """Rules for each of several tests, so that together they err no more often than one."""

    def stricter(z: float) -> float:
        tail = 0.5 * math.erfc(z / math.sqrt(2)) / tests
        return -_NORMAL.inv_cdf(tail) if tail > 0 else z

    if tests <= 1:
        return rules
    return replace(
        rules,
        confidence_level=1 - (1 - rules.confidence_level) / tests,
        shift_z=stricter(rules.shift_z),
        slope_z=stricter(rules.slope_z),
    )


def total_and_parts(rules: Rules, parts: int) -> tuple[Rules, Rules]:
    """Rules for the total gap, and for each boundary's. Any can make a claim, so they share the errors."""
    if not parts:
        return rules, rules
    return bonferroni(rules, 1 / _TOTALS_SHARE), bonferroni(rules, parts / (1 - _TOTALS_SHARE))
