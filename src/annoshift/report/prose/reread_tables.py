"""What re-reads and a reference standard showed, as tables."""

from annoshift.core.evidence import Estimate
from annoshift.core.result import Result
from annoshift.report.prose.tables import Table
from annoshift.report.prose.terms import TITLES, Terms, share_with_interval, span


def second_tables(result: Result) -> list[Table]:
    return [
        table for table in (_rereads(Terms(result.harmonised or result)), _standard(Terms(result))) if table
    ]


def _rereads(terms: Terms) -> Table | None:
    reread = terms.result.reread
    if reread is None or reread.gap is None:
        return None
    before = reread.before
    rows: list[tuple[str, ...]] = [
        ("Cases", f"{reread.cases:,}" + f", of {reread.patients:,} patients" * terms.grouped)
    ]
    if reread.disagreement:
        rows += [("Given another label", share_with_interval(reread.disagreement))]
    if terms.scale.ordered:
        by_model = (
            "can't be told"
            if before.low is None or before.high is None
            else terms.span(before.low, before.high)
        )
        rows += [
            ("Gap, by the re-reads", terms.span(reread.gap.low, reread.gap.high)),
            ("Gap, without them", by_model),
        ]
    rows += [("Verdict without them", TITLES[reread.verdict_before])]
    how = (
        "weighted by each case's chance of being drawn"
        if reread.weighted
        else "as from a simple random sample"
    )
    return Table(
        f"Cases of {terms.b}, re-read by {terms.a}", (), rows, f"The figures are for all of {terms.b}, {how}."
    )


def _standard(terms: Terms) -> Table | None:
    standard = terms.result.standard
    if standard is None:
        return None
    rows: list[tuple[str, ...]] = [
        ("Cases with a standard", f"{standard.cases_a:,}", f"{standard.cases_b:,}", "")
    ]
    for own in standard.parts:
        where = "" if terms.scale.yes_no else f", {terms.part(own.part)}"
        for name, one in (("Sensitivity", own.sensitivity), ("Specificity", own.specificity)):
            rows += [
                (
                    name + where,
                    share_with_interval(one.a),
                    share_with_interval(one.b),
                    _points(one.difference),
                )
            ]
    note = (
        "This assumes that cases got the standard at random, or by which side of the boundary their label "
        "was on. More borderline cases lower both measures under the same graders, so this doesn't change "
        "the verdict."
    )
    return Table(
        "The labels against the reference standard",
        ("", terms.a, terms.b, "difference, in points"),
        rows,
        note,
    )


def _points(difference: Estimate | None) -> str:
    return span(difference.low, difference.high, factor=100) if difference else "too few to tell"
