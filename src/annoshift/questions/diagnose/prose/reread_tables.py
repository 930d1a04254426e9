"""What re-reads and a reference standard showed, as tables."""

from annoshift.core.evidence import Estimate
from annoshift.core.result import Result
from annoshift.questions.diagnose.prose.terms import TITLES, Terms
from annoshift.report.model import Table
from annoshift.report.terms import lowered, percent, share_with_interval, span, with_interval
from annoshift.util.words import count, short


def second_tables(result: Result) -> list[Table]:
    final = Terms(result.final)
    return [table for table in (_rereads(final), _readers(final), _standard(Terms(result))) if table]


def _rereads(terms: Terms) -> Table | None:
    reread = terms.result.reread
    if reread is None or reread.gap is None:
        return None
    before, ungradable = reread.before, reread.ungradable
    patients = f", of {reread.patients:,} patients" * terms.grouped
    rows: list[tuple[str, ...]] = [(f"Cases of {terms.b}", f"{reread.cases:,}{patients}")]
    if ungradable:
        rows += [("Others, with no grade", f"{ungradable.cases:,}, for {percent(ungradable.share)} of it")]
        rows += [(f"– {lowered(reason)}", f"{cases:,}") for reason, cases in ungradable.reasons.items()]
    if reread.controls:
        rows += [(f"Control cases of {terms.a}", f"{reread.controls:,}")]
    for name, share in ((terms.b, reread.disagreement), (terms.a, reread.control_disagreement)):
        rows += [(f"Given another label than at {name}", share_with_interval(share))] * bool(share)
    gaps = {
        f"The reader minus {terms.a}": reread.reader_offset,
        f"{terms.b} minus the reader": None if reread.vouched else reread.against_reader,
        "Gap, by the re-reads": reread.direct,
        "– if those with no grade are like the rest": ungradable and ungradable.gap_without,
    }
    if terms.scale.ordered:
        rows += [(name, terms.span(gap.low, gap.high)) for name, gap in gaps.items() if gap]
        if reread.direct and before.low is not None and before.high is not None:
            rows += [("Gap, as the model suggested", terms.span(before.low, before.high))]
    rows += [("Verdict without re-reads", TITLES[reread.verdict_before])] * bool(reread.direct)
    how = (
        "weighted by each case's chance of being drawn"
        if reread.weighted
        else "as from a simple random sample"
    )
    note = f"Each figure is for the whole site, {how}."
    note += " The intervals allow any label for a case with no grade." * bool(ungradable)
    note += f" The gap's interval holds over all {reread.looks} batches." * (reread.looks > 1)
    return Table("The re-reads", (), rows, note)


def _readers(terms: Terms) -> Table | None:
    if terms.result.reread is None or (readers := terms.result.reread.readers) is None:
        return None
    rows: list[tuple[str, ...]] = [("Cases that two or more graded", f"{readers.shared:,}")]
    if readers.agreement:
        rows += [("Given the same label", share_with_interval(readers.agreement))]
    if readers.kappa:
        rows += [(terms.scale.agreement[1], with_interval(readers.kappa))]
    for one in readers.each:
        gap = f", gap {terms.span(one.gap.low, one.gap.high)}" if one.gap else ""
        rows += [(f"By {short(one.name)}" if one.name else "With no name", count(one.cases, "case") + gap)]
    note = (
        f"{terms.scale.agreement[1]} is 1 for full agreement and 0 for chance. Like the gaps, it is weighted "
        f"to all of {terms.b}. The verdict's gap takes all these readers together."
    )
    return Table("The readers, against each other", (), rows, note)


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
