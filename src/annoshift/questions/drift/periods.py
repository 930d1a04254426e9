"""Days to the periods that a control chart has a point for."""

import numpy as np

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes
from annoshift.questions.drift.records import DAYS
from annoshift.read.dates import Days
from annoshift.util.errors import InputError

PERIODS = tuple(DAYS)
MAX_PERIODS = 1000
_FEW_PERIODS, _MANY_PERIODS, _FEW_ROWS = 6, 240, 30


def starts_of(days: Days, step: str) -> Days:
    """The first day of each one's period. A week starts on Monday."""
    if step in ("day", "week"):
        return days if step == "day" else days - ((days.astype(int) + 3) % 7).astype("timedelta64[D]")
    months = days.astype("datetime64[M]").astype(int)
    months -= months % {"month": 1, "quarter": 3, "year": 12}[step]
    return months.astype("datetime64[M]").astype("datetime64[D]")


def periods(days: Days, step: str | None, column: str, where: str, notes: Notes) -> tuple[str, Days, Ints]:
    """The step, the starts of the periods that have cases, and each row's place among those."""
    if step is None:
        step = _evident_step(days)
        notes.append(Guess(f"A period is a {step}.", column, "--period"))
    starts, period = np.unique(starts_of(days, step), return_inverse=True)
    if len(starts) < 2:
        fix = "Give a shorter --period" if days.min() < days.max() else "Check --time"
        raise InputError(f"{where} has dates in only one {step}, so there is nothing to compare. {fix}.")
    if len(starts) > MAX_PERIODS:
        raise InputError(
            f"{where} has dates in {len(starts):,} {step}s, and the limit is {MAX_PERIODS:,} periods. Give a "
            "longer --period."
        )
    gaps = np.diff(starts).astype(int)
    if gaps.max() > max(2 * 366, gaps.sum() / 2) and len(starts) > 3:
        before, after = starts[gaps.argmax()], starts[gaps.argmax() + 1]
        notes.append(
            f"{where} has no date between {before} and {after}. If the dates on one side stand for no date, "
            "declare them with --missing."
        )
    return step, starts, period


def _evident_step(days: Days) -> str:
    """A month, unless that gives few periods, or periods with few cases, or the dates are coarser."""
    distinct, counts = np.unique(days, return_counts=True)
    rows = [
        np.bincount(np.unique(starts_of(distinct, step), return_inverse=True)[1], counts) for step in PERIODS
    ]
    at = PERIODS.index("month")
    while at and len(rows[at]) < min(_FEW_PERIODS, len(distinct)):
        if len(rows[at]) > 1 and np.median(rows[at - 1]) < _FEW_ROWS:
            break
        at -= 1
    while at + 1 < len(PERIODS) and len(rows[at + 1]) > 1:
        coarser = (
            len(rows[at + 1]) == len(rows[at]) and (starts_of(distinct, PERIODS[at + 1]) == distinct).all()
        )
        thin = np.median(rows[at]) < _FEW_ROWS and len(rows[at + 1]) >= _FEW_PERIODS
        if not (coarser or thin or len(rows[at]) > _MANY_PERIODS):
            break
        at += 1
    return PERIODS[at]
