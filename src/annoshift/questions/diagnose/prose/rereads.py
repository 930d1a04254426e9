"""What re-reads and a reference standard showed, in words."""

from annoshift.core.evidence import Estimate
from annoshift.core.result import Reread, Result
from annoshift.questions.diagnose.prose.terms import TITLES, Terms
from annoshift.report.terms import fixed, joined, lowered, percent, span
from annoshift.util.words import count, listing

_MANY = 0.25  # of the cases: disagreement that "no gap" shouldn't hide


def of_reread(result: Result) -> str:
    """What the re-reads did to the verdict, and how the reader grades."""
    reread, terms = result.reread, Terms(result.final)
    if reread is None:
        return ""
    if reread.direct is None:
        return _not_measured(terms, reread)
    said = [_outcome(terms, reread), _of_offset(terms, reread)]
    differ = reread.disagreement.value if reread.disagreement else 0
    if reread.vouched and result.annotation.status != "detected" and differ > _MANY:
        said.append(f"The graders still differ on {percent(differ)} of single cases.")
    return joined(*said, _of_ungradable(terms, reread), _of_readers(terms, reread))


def _not_measured(terms: Terms, reread: Reread) -> str:
    least = max(terms.result.rules.min_class_rows, 2)
    if (gap := reread.against_reader) is None:
        controls = f", and there are {count(reread.controls, 'control case')} of {terms.a}" * bool(
            reread.controls
        )
        return (
            f"Not settled: the re-reads cover {count(reread.patients, 'patient')} of {terms.b}, where it "
            f"takes {least}{controls}."
        )
    return (
        f"Not settled: in {count(reread.cases, 're-read')}, the labels of {terms.b} minus the reader's are "
        f"{terms.span(gap.low, gap.high)}. That says nothing of {terms.a} until the same reader has graded "
        f"{least} or more of its cases too, or you vouch for the reader with --same-reader."
    )


def _of_offset(terms: Terms, reread: Reread) -> str:
    if reread.vouched:
        return f"You vouch that the reader grades as {terms.a} does."
    if (offset := reread.reader_offset) is None:
        return ""
    who = "the readers differ" if reread.readers else "the reader differs"
    where = " in one class" * (not terms.scale.ordered)
    return (
        f"On the controls, {who} from the graders of {terms.a} by "
        f"{terms.span(offset.low, offset.high)}{where}, which is allowed for."
    )


def held_up(reread: Reread | None) -> bool:
    """Whether the ungradable cases alone leave the gap open, however many more are re-read."""
    if not (reread and reread.direct and reread.ungradable and (without := reread.ungradable.gap_without)):
        return False
    low, high = (
        without.value + by for by in (reread.direct.low - without.low, reread.direct.high - without.high)
    )
    return low <= 0 <= high and max(-low, high) > reread.direct.tolerance


def _of_ungradable(terms: Terms, reread: Reread) -> str:
    if (found := reread.ungradable) is None or (without := found.gap_without) is None:
        return ""
    return (
        f"Another {count(found.cases, 'case')} got no grade, so the interval allows any label for "
        f"{percent(found.share)} of {terms.b}; if they are like the rest, "
        f"the gap is {terms.span(without.low, without.high)}."
    )


def _of_readers(terms: Terms, reread: Reread) -> str:
    if (readers := reread.readers) is None:
        return ""
    who = f"The {len(readers.each)} readers"
    if readers.agreement:
        line = f"{who} give the same label to {percent(readers.agreement.value)} of cases"
    elif readers.kappa:
        line = f"{who} agree to {fixed(readers.kappa.value, 2)}, where 1 is full agreement and 0 is chance"
    else:
        return f"{who} share too few cases to tell how far they agree."
    if readers.differ and reread.vouched:
        line += ". They don't grade alike, so the gap, which is against their mean, depends on who reads"
    return f"{line}."


def reads(reread: Reread) -> str:
    return count(reread.cases + reread.controls * (not reread.vouched), "re-read")


def _outcome(terms: Terms, reread: Reread) -> str:
    final, direct = terms.result, reread.direct
    assert direct is not None
    lead = f"{'Settled' if reread.settled else 'Not settled'}: the {reads(reread)}"
    if not final.measured:
        gap = terms.span(direct.low, direct.high)
        return f"{lead} neither confirm nor overturn this; they put the gap at {gap} ({terms.interval})."
    was = f"without them, it was {lowered(TITLES[reread.verdict_before])}"
    if reread.outcome == "overturned":
        turned = f"without them, {terms.b} seemed to grade {reread.before.kind}"
        return f"{lead} overturned the verdict; {turned if reread.verdict_before == final.verdict else was}."
    if reread.outcome == "resolved" and reread.settled:
        changed = f"; {was}" * (reread.verdict_before != final.verdict)
        return f"{lead} resolved what the data alone couldn't tell{changed}."
    if reread.outcome == "confirmed" and reread.settled:
        return f"{lead} confirmed the verdict."
    suggested = ", though the model suggested one" * (reread.before.status == "detected")
    return f"{lead} neither show a gap nor rule one out{suggested}."


def of_standard(result: Result) -> str:
    terms, standard = Terms(result), result.standard
    if standard is None:
        return ""
    found: dict[str, Estimate] = {}
    for own in standard.parts:
        where = "" if terms.scale.yes_no else f" on {terms.part(own.part)}"
        measures = {"sensitivity": own.sensitivity.difference, "specificity": own.specificity.difference}
        found |= {f"{name}{where}": one for name, one in measures.items() if one}
    if not found:
        return "Too few cases have a reference standard, among the positives or the rest, to compare by it."
    shown = {name: one for name, one in found.items() if terms.scale.yes_no or one.low * one.high > 0}
    if not shown:
        return f"Against the reference standard, no difference between {terms.b} and {terms.a} is shown."
    sizes = [f"{span(one.low, one.high, factor=100)} points in {name}" for name, one in shown.items()]
    return f"Against the reference standard, {terms.b} minus {terms.a} is {listing(sizes, 2, quoted=False)}."
