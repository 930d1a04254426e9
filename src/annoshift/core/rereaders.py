"""What re-reads show besides the gap: cases with no grade, the readers' agreement, and what is to read."""

from collections.abc import Mapping
from dataclasses import dataclass

from annoshift.core.evidence import Estimate

FIRST_BATCH = 200  # cases to draw by default, of both sites together


@dataclass(frozen=True)
class NextBatch:
    """How many more cases to read."""

    cases: int
    chance: float | None  # that they settle the question; None where there is too little to go by
    enough_left: bool = True  # False if even all the unread cases might well not settle it


@dataclass(frozen=True)
class Ungradable:
    """Cases that a reader looked at and nobody graded. The gap's interval allows any label for them."""

    cases: int  # of B
    share: float  # of B, which they stand for
    reasons: Mapping[str, int]  # cases for each, the commonest first
    gap_without: Estimate | None  # if they were like the graded cases; None for too few of those


@dataclass(frozen=True)
class Rereader:
    name: str
    cases: int  # that they graded
    gap: Estimate | None  # by their answers alone; None for too few cases, and for unordered classes


@dataclass(frozen=True)
class Rereaders:
    """Several readers of the same domain. The estimates are None where they share too few cases."""

    each: tuple[Rereader, ...]
    shared: int  # cases that at least two of them graded
    agreement: Estimate | None = (
        None  # the share of B to which two of them give one label; None if continuous
    )
    kappa: Estimate | None = None  # with quadratic weights where labels are ordered
    differ: bool = False  # one of them clearly grades higher than another, or uses a class more
