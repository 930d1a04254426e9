"""What re-reads and a reference standard showed, in words."""

from annoshift.core.evidence import Estimate
from annoshift.core.result import Reread, Result
from annoshift.report.prose.terms import TITLES, Terms, fixed, lowered, percent, span
from annoshift.util.words import count, listing

_MANY = 0.25  # of the cases: disagreement that "no gap" shouldn't hide


def of_reread(result: Result) -> str:
    """What the re-reads did to the verdict."""
    reread = result.reread
    if reread is None or reread.gap is None:
        return ""
    line = _outcome(result.harmonised or result, reread, reread.gap)
    if result.annotation.status != "detected" and reread.disagreement and reread.disagreement.value > _MANY:
        line += f" The graders still differ on {percent(reread.disagreement.value)} of single cases."
    terms = Terms(result.harmonised or result)
    return " ".join(filter(None, [line, _of_ungradable(terms, reread), _of_readers(terms, reread)]))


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
    if readers.differ:
        line += ". They don't grade alike, so the gap, which is against their mean, depends on who reads"
    return f"{line}."


def _outcome(final: Result, reread: Reread, direct: Estimate) -> str:
    terms, reads = Terms(final), count(reread.cases, "re-read")
    if final.annotation.basis != "reread":
        gap = terms.span(direct.low, direct.high)
        return f"The {reads} neither confirm nor overturn this: by them alone the gap is {gap}."
    was = f"without them, it was {lowered(TITLES[reread.verdict_before])}"
    if reread.outcome == "overturned":
        turned = f"without them, {terms.b} seemed to grade {reread.before.kind}"
        return (
            f"The {reads} overturned the verdict: "
            f"{turned if reread.verdict_before == final.verdict else was}."
        )
    if reread.outcome == "resolved":
        changed = f": {was}" * (reread.verdict_before != final.verdict)
        return f"The {reads} resolved what the data alone couldn't tell{changed}."
    if reread.outcome == "confirmed":
        return f"The {reads} confirmed the verdict, with no assumption about scanners or case mix."
    why = "don't" if reread.ungradable else "are too few to"
    return f"This gap is from {reads}, which {why} settle it."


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
