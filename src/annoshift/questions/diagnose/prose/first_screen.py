"""A diagnosis for a clinician: what differs, by how much, how sure that is, and what to do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from annoshift.core.result import ManyResults, Result
from annoshift.core.scale import BINARY
from annoshift.questions.diagnose.prose import differences, many, rereads, scanner, subgroups
from annoshift.questions.diagnose.prose.advice import next_step, next_step_of_many
from annoshift.questions.diagnose.prose.certainty import SUGGESTED, only_suggested, though_small
from annoshift.questions.diagnose.prose.shortage import too_few
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, correction, opposed
from annoshift.report.model import Brief
from annoshift.report.terms import Units, percent, raised
from annoshift.util.words import count, short

_LONGEST_NAME = 30  # the title above has more of it


def brief(result: Result) -> Brief:
    result = _briefly_named(result)
    final = Terms(result.final)
    return Brief(
        what=_what(Terms(result), final),
        size=_joined(
            _labels(final),
            _gap(final) * (not result.varies),
            subgroups.within(result),
            _single_cases(result),
            rereads.of_standard(result),
        ),
        certainty=_certainty(result, final),
        action=f"{raised(next_step(result, detailed=False))}.",
    )


def _briefly_named(result: Result) -> Result:
    terms = Terms(result)
    a, b = (
        replace(side, name=short(name, _LONGEST_NAME))
        for side, name in ((result.a, terms.a), (result.b, terms.b))
    )
    return replace(result, a=a, b=b, harmonised=result.harmonised and replace(result.harmonised, a=a, b=b))


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _what(first: Terms, final: Terms) -> str:
    result, others = final.result, _joined(_measuring(first), _case_mix(final))
    hedge = "The data suggest that " * (result.annotation.basis == "model")
    if result.annotation.status == "detected":
        return _joined(f"{hedge}{differences.grading(final)}.", others)
    if not result.undecided:
        return _joined(f"{hedge}{differences.agreement(final)}.", others)
    return _joined(f"These data can't tell whether {final.b} grades differently from {final.a}.", others)


def _measuring(terms: Terms) -> str:
    result = terms.result
    if "acquisition" not in result.verdict:
        return ""
    if result.evidence.paired:
        return "The same cases have other measurements in each."
    if words := scanner.difference(result):
        return f"The images differ, which was corrected for: {words}."
    if result.harmonised:
        return f"Their patients or instruments differ; {correction(result.harmonised)} removes that."
    return f"Their patients or instruments differ{differences.most_in(terms)}."


def _case_mix(terms: Terms) -> str:
    if "prevalence" not in terms.result.verdict:
        return ""
    return f"The case mix differs: {terms.b} has {differences.case_mix(terms).rstrip(',')}."


def _labels(terms: Terms) -> str:
    labels = terms.result.evidence.labels
    if labels.difference is None:
        return "" if terms.result.bounds else "No size can be given."
    b, a = terms.mean(labels.mean_b), terms.mean(labels.mean_a)
    return f"{raised(terms.average)} is {b} for {terms.b} and {a} for {terms.a}."


def _gap(terms: Terms) -> str:
    result = terms.result
    if result.bounds is None:
        return "How much of that is grading is unknown." * terms.scale.ordered
    line = f"{raised(_doing(terms))}."
    if result.annotation.kind == "noisier" or opposed(result):
        return f"{line} That is the net effect; many more single labels may differ."
    if not terms.scale.ordered:
        return _joined(line, differences.where(terms) * bool(result.annotation.exchanged))
    found = [(part, part.gap) for part in result.annotation.parts if part.gap and part.gap.found]
    if not found or not terms.scale.discrete or result.annotation.status != "detected":
        return line
    part, gap = max(found, key=lambda both: min(abs(both[1].low), abs(both[1].high)))
    size = Units(BINARY).either_way(gap.low, gap.high, "more", "fewer")
    return f"{line} It is clearest at {terms.part(part)}, where {size} cases in 100 get the higher grade."


def _doing(terms: Terms) -> str:
    """Such as `for like cases, Leiden says positive 18 to 28 more times in 100`."""
    assert terms.result.bounds is not None
    ends, shown = terms.result.bounds, terms.result.annotation.status == "detected"
    lead = "on the same cases" if terms.result.evidence.paired else "for like cases"
    if terms.scale.numeric:
        size = terms.either_way(*ends, "higher", "lower")
        return (
            f"{lead}, the {terms.scale.noun}s of {terms.b} {'are' if shown else 'may be'} {size} on average"
        )
    label = terms.positive if terms.scale.yes_no else terms.measure.removeprefix("the share of ")
    size = terms.either_way(*ends, "more", "fewer")
    return f"{lead}, {terms.b} {'says' if shown else 'may say'} {label} {size} times in 100"


def _single_cases(result: Result) -> str:
    paired = result.evidence.paired
    if paired is None or not paired.confusion:
        return ""
    return f"They disagree on {percent(1 - np.trace(paired.confusion) / paired.cases)} of the cases."


def _certainty(result: Result, final: Terms) -> str:
    last, paired = final.result, final.result.evidence.paired
    interval = f"The range is {'a ' * last.measured}{final.range}." if last.bounds else ""
    if by_rereads := rereads.of_reread(result):
        lead = _joined(only_suggested(final) * (last.annotation.status == "detected"), by_rereads)
    elif last.undecided:
        return _joined(_why_unsure(final), though_small(final), interval)
    elif paired:
        lead = f"Measured directly, on the same {count(paired.cases, 'case')}."
    elif last.annotation.status == "detected":
        offset = "prevalence" in last.verdict or "acquisition" in last.verdict
        lead = only_suggested(final, or_offset=offset and not last.evidence.same_instruments)
    else:
        lead = "A larger gap is ruled out, unless something that nobody recorded hides it."
    return _joined(lead, interval, differences.open_boundaries(final))


def _why_unsure(terms: Terms) -> str:
    result = terms.result
    if result.reason == "few_rows":
        return f"Too few cases to be sure. {too_few(terms)}"
    if result.verdict == "inconclusive" and result.reason != "too_wide":
        return f"Not sure: {differences.why_inconclusive(terms)}."
    allowance = result.evidence.allowance
    if result.reason == "score_offset":
        return "Not sure: an instrument's offset gives the same data as a difference in grading."
    if allowance and allowance.needed:
        return "Not sure: the two differ in other ways, which could hide or mimic a gap in grading."
    return "Not sure: no gap in grading is shown, but one that matters isn't ruled out."


def brief_of_many(result: ManyResults) -> Brief:
    each, status = list(comparisons(result).values()), many.by_status(result)
    first, found, unknown, alike = (
        Terms(each[0]),
        *(status[k] for k in ("detected", "undecided", "not_detected")),
    )
    against, modelled = short(first.a, _LONGEST_NAME), any(one.annotation.basis == "model" for one in found)
    reread = [one for one in each if one.reread]
    differs = f"grading differs from that of {against} for"
    if found:
        what = (
            f"{'the data suggest that ' * modelled}{differs} {len(found)} of {len(each)}: {many.ways(found)}."
        )
    elif unknown:
        which = f"any of the {len(each)}" if len(unknown) == len(each) else many.called_all(unknown, 3)
        what = f"these data can't tell whether {differs} {which}."
    else:
        what = f"a difference in grading that matters is ruled out for all {len(each)}, against {against}."
    certainty = _joined(
        SUGGESTED * modelled,
        "Measured directly, on the same cases." * all(one.evidence.paired for one in each),
        "Not sure: a gap that matters isn't ruled out for any." * (len(unknown) == len(each)),
        f"Any gap is {first.small} for {many.called_all(alike, 3)}." * bool(alike),
        f"These data can't tell for {many.called_all(unknown)}." * bool(found and unknown),
        many.lacking_cases(unknown),
        f"There are re-reads for {many.called_all(reread)}." * bool(reread),
    )
    return Brief(
        what=_joined(raised(what), many.other_causes(result) * (not found)),
        size=_joined(_range_of_labels(result), _largest_gap(found or each)) or "No size can be given.",
        certainty=certainty,
        action=f"{raised(next_step_of_many(result))}.",
    )


def _range_of_labels(result: ManyResults) -> str:
    means = many.label_means(result)
    terms = Terms(next(iter(result.comparisons.values())))
    if not terms.scale.ordered:
        return ""
    order = sorted(means, key=lambda name: means[name].value)
    ends = [f"{terms.mean(means[name])} ({short(name, _LONGEST_NAME)})" for name in (order[0], order[-1])]
    return f"{raised(terms.average)} runs from {ends[0]} to {ends[1]}."


def _largest_gap(ones: list[Result]) -> str:
    """The surest of the gaps that are shown, or else the widest that isn't ruled out."""
    known = [(one, one.bounds) for one in ones if one.bounds]
    if not known:
        return ""
    if ones[0].annotation.status == "detected":
        one = max(known, key=lambda both: max(both[1].low, -both[1].high))[0]
        lead = "the clearest gap: " * (len(ones) > 1)
    else:
        one, lead = max(known, key=lambda both: max(-both[1].low, both[1].high))[0], "at the furthest: "
    terms = Terms(_briefly_named(one))
    return raised(f"{lead}{_doing(terms)} ({terms.range}).")
