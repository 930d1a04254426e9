"""The gap within subgroups, in words."""

from __future__ import annotations

from annoshift.core.result import Result
from annoshift.questions.diagnose.prose import side_by_side
from annoshift.questions.diagnose.prose.tables import ranges
from annoshift.report.model import Table
from annoshift.report.terms import raised
from annoshift.util.words import listing, quote


def within(result: Result) -> str:
    """Each subgroup's gap, and whether they differ."""
    by = result.by
    if by is None or not by.each:
        return ""
    known = [name for name in side_by_side.ranked(by.each) if by.each[name].bounds]
    if not known:
        return f"By {quote(by.column)}, the subgroups are too small for a gap of their own."
    interval = ranges(by.each.values())
    line = f"By {quote(by.column)}, the gap is {side_by_side.gaps(by.each, known, 3)} ({interval})."
    if by.apart:
        return f"{line} Those for {listing(by.apart)} are shown to differ."
    return line + " These aren't shown to differ." * (len(known) > 1)


def table(result: Result) -> Table | None:
    if result.by is None or not result.by.each:
        return None
    return side_by_side.table(
        f"Within each subgroup of {quote(result.by.column)}", "subgroup", result.by.each
    )


def after_the_questions(result: Result) -> str:
    if result.by is None or not result.varies:
        return ""
    found = "Checking the case-mix columns showed that " if not result.by.asked else ""
    line = f"{found}grading differs within {listing(result.by.detected, 4)} of {quote(result.by.column)}"
    return f"These questions are about all cases together. {raised(line)}, which has the last word."
