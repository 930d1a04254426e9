"""The claims about two domains, each worded once, and where the terminal and the page put them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.result import Result
from annoshift.questions.diagnose.prose import certainty, differences, rereads, scanner, subgroups
from annoshift.questions.diagnose.prose.advice import next_step
from annoshift.questions.diagnose.prose.shortage import too_few
from annoshift.questions.diagnose.prose.terms import Terms, claimed_beside_inputs, correction, opposed
from annoshift.report.model import Brief
from annoshift.report.terms import fixed, joined, lowered, percent, raised
from annoshift.util.words import count, listing, short

_MOST_LINES = 6
_LONGEST_NAME = 30  # on the first screen, whose title has more of it
_ALIKE_SDS = 0.25  # the case mix "looks alike" if the interval of severity's shift stays within this


@dataclass(frozen=True)
class Claims:
    """All that a diagnosis says, in a sentence or two each. One that doesn't apply is empty."""

    cause: str
    corrected: str  # the cause that remains after a correction of the inputs
    undecided: str
    labels: str  # each domain's, as given
    gap: str
    explained: str  # how much of the labels' difference the gap could be
    subgroups: str
    where: str  # the boundaries or classes that differ
    inputs: str  # how they differ; of shared cases, how well the labels agree
    two_readings: str
    supposing: str  # what would follow if the scanners were all that differs
    sureness: str
    erasing: str  # the scanner offset that would do away with the gap
    standard: str


def claims(result: Result) -> Claims:
    first, final = Terms(result), Terms(result.final)
    repeated, labels = result.harmonised is not None, final.result.evidence.labels
    undecided = final.result.undecided and final.result.verdict != "inconclusive"
    both = final.result.verdict == "prevalence_and_annotation"
    means = f"{final.mean(labels.mean_b)} for {final.b} and {final.mean(labels.mean_a)} for {final.a}"
    return Claims(
        cause=headline(first),
        corrected=f"{scanner.after(result)} {lowered(headline(final))}" if repeated else "",
        undecided="Whether they grade alike can't be told." * undecided,
        labels=f"{raised(final.average)} is {means}." * (labels.difference is not None),
        gap=size_of_gap(final),
        explained=_explained(final),
        subgroups=subgroups.within(result),
        where=differences.where(final),
        inputs="" if repeated else scanner.failure(result) or _inputs(final),
        two_readings=_two_readings(first),
        supposing="" if repeated or result.annotation.basis == "reread" else scanner.conditional(result),
        sureness=_sureness(result),
        erasing=erasing(final) if both and not (result.measured or result.evidence.same_instruments) else "",
        standard=rereads.of_standard(result),
    )


def answer(result: Result) -> list[str]:
    """For the terminal and the JSON, in at most six lines: the headline first, and the next step last."""
    said = claims(result)
    *before, last = filter(None, [said.cause, said.corrected])
    size = joined(said.gap, said.explained if result.bounds else said.labels)
    lines = [*before, joined(last, said.undecided), size, said.subgroups]
    inputs = joined(said.inputs, said.two_readings)
    lines += [joined(said.where, inputs)] if before else [said.where, inputs, said.supposing]
    doubts = [joined(said.sureness, said.erasing), said.standard]
    closing = [*filter(None, doubts), f"Next: {next_step(result)}."]
    return [*filter(None, lines)][: _MOST_LINES - len(closing)] + closing


def brief(result: Result) -> Brief:
    """For the page's first screen."""
    result = _briefly_named(result)
    said = claims(result)
    return Brief(
        what=joined(said.cause, said.inputs * _inputs_lead(result), said.corrected, said.undecided),
        size=joined(said.labels, said.gap, said.subgroups, said.where, said.standard),
        certainty=said.sureness,
        action=f"{raised(next_step(result, detailed=False))}.",
    )


def below_the_brief(result: Result) -> list[str]:
    said = claims(result)
    inputs = joined(said.inputs * (not _inputs_lead(result)), said.two_readings)
    return [*filter(None, [said.explained, inputs, said.supposing, said.erasing])]


def _inputs_lead(result: Result) -> bool:
    return "acquisition" in result.verdict and not (result.evidence.paired or result.scanner)


def _briefly_named(result: Result) -> Result:
    terms = Terms(result)
    a, b = (
        replace(side, name=short(name, _LONGEST_NAME))
        for side, name in ((result.a, terms.a), (result.b, terms.b))
    )
    return replace(result, a=a, b=b, harmonised=result.harmonised and replace(result.harmonised, a=a, b=b))


def headline(terms: Terms) -> str:
    result, a, b = terms.result, terms.a, terms.b
    if result.verdict == "inconclusive":
        return f"Inconclusive: {differences.why_inconclusive(terms)}."
    match result.verdict:
        case "no_shift":
            cause, sign = "no", differences.agreement(terms)
        case "annotation":
            cause, sign = "annotation", differences.grading(terms)
        case "prevalence":
            cause, sign = "prevalence", f"{b} has {differences.case_mix(terms)} than {a}"
        case "prevalence_and_annotation":
            cause, sign = (
                "prevalence and annotation",
                f"the case mix differs, and {differences.grading(terms)}",
            )
        case _ if claimed_beside_inputs(result):
            sign = differences.grading(terms)
            return f"{_who_says(result)} annotation shift, although the inputs differ too: {sign}."
        case _ if result.evidence.paired:
            cause, sign = "acquisition", f"the same cases have other measurements in {b} than in {a}"
        case _ if words := scanner.difference(result):
            cause, sign = "acquisition", words
        case _:
            sign = f"the inputs of {b} and {a} differ"
            if result.harmonised:
                sign += f", and {correction(result.harmonised)} removes that"
            elif result.verdict == "nonrecoverable_acquisition":
                sign += ", and no correction was found"
            return f"Consistent with acquisition shift, or with other patients: {sign}."
    return f"{_who_says(result) if 'annotation' in cause else 'Consistent with'} {cause} shift: {sign}."


def _who_says(result: Result) -> str:
    """A model only suggests a gap, and labels that were given to the same cases show one."""
    if not result.measured or result.annotation.kind == "noisier":
        return "The model suggests"
    return "The re-reads show" if result.annotation.basis == "reread" else "The shared cases show"


def size_of_gap(terms: Terms) -> str:
    result = terms.result
    if result.bounds is None:
        return "No size can be given for a labelling gap."
    gap, interval = terms.span(*result.bounds), f"({terms.range})"
    if result.annotation.status == "not_identifiable":
        return f"The labelling gap in {terms.measure} may be {gap} {interval}."
    if result.undecided:
        return f"No labelling gap is shown, but one of {gap} in {terms.measure} is not ruled out {interval}."
    if result.annotation.status != "detected":
        return f"Any labelling gap in {terms.measure} is {terms.small}: {gap} {interval}."
    net = result.bounds.low <= 0 <= result.bounds.high
    kind = "net" if net else "labelling" if result.measured else "suggested"
    scattered = result.annotation.kind == "noisier" or opposed(result)
    line = f"The {kind} gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    return line + " Many more single labels may differ." * scattered


def _explained(terms: Terms) -> str:
    result = terms.result
    if result.annotation.status != "detected":
        return "" if certainty.though_small(terms) else certainty.ruled_out(terms)
    one_way = result.bounds is not None and result.bounds.low * result.bounds.high > 0
    return certainty.beside_the_whole(terms) if one_way else ""


def _inputs(terms: Terms) -> str:
    result = terms.result
    inputs, severity = result.evidence.inputs, result.evidence.severity
    if paired := result.evidence.paired:
        kappa = paired.kappa and fixed(paired.kappa.value, 2)
        return f"Their {terms.scale.agreement[0]} is {kappa}, where 1 is full agreement." * bool(kappa)
    if inputs is None:
        return "Acquisition wasn't checked: there are scores, but no inputs." if severity else ""
    if inputs.unexplained:
        where = differences.most_in(terms)
        vouched = " You vouch for the instruments, so the patients do." * result.evidence.same_instruments
        return f"The inputs differ by more than severity explains{where}.{vouched}"
    if severity is None:
        return ""
    if result.reread and result.reread.conflict and result.reason != "score_offset":
        return "The inputs suggested another gap, so they may be measured differently too."
    if result.reread and result.reread.verdict_before != result.verdict:
        return ""
    if result.reason == "score_offset":
        return "The inputs suggest another case mix, yet the label shares are the same."
    if declared := [column.name for column in result.columns if column.case_mix]:
        return f"The inputs differ, but no more than severity and {listing(declared, 3)} explain."
    if severity.mean_moved or severity.spread_moved:
        return "The inputs differ no more than a different case mix explains."
    if max(-severity.mean_shift.low, severity.mean_shift.high) > _ALIKE_SDS:
        return "The inputs differ little, but a change of case mix isn't ruled out."
    if inputs.accuracy.low > 0.55 or (result.evidence.allowance and result.evidence.allowance.size):
        return "The inputs differ somewhat, but the case mix looks alike."
    if inputs.accuracy.high > 0.6:
        return "No difference is shown in the inputs or in the case mix."
    return "The inputs look alike, and so does the case mix."


def _sureness(result: Result) -> str:
    terms, final = Terms(result.final), result.final
    boundaries = "" if final.undecided or differences.where(terms) else differences.open_boundaries(terms)
    if by_rereads := rereads.of_reread(result):
        return joined(caveat(terms) * (not result.measured), by_rereads, boundaries)
    if final.undecided:
        return joined(_shared_cases(terms), caveat(terms) or certainty.though_small(terms) or _unsure(terms))
    ruled_out = "A larger gap is ruled out, unless something that nobody recorded hides it."
    return joined(_shared_cases(terms) or caveat(terms) or ruled_out, boundaries)


def _shared_cases(terms: Terms) -> str:
    if (paired := terms.result.evidence.paired) is None:
        return ""
    line = f"Both labelled the same {count(paired.cases, 'case')}"
    if paired.confusion:
        line += f", and they disagree on {percent(1 - np.trace(paired.confusion) / paired.cases)}"
    return f"{line}."


def _unsure(terms: Terms) -> str:
    result, allowance = terms.result, terms.result.evidence.allowance
    if result.reason == "score_offset":
        return "Not sure: an instrument's offset gives the same data as a difference in grading."
    if allowance and allowance.needed:
        return "Not sure: the two differ in other ways, which could hide or mimic a gap in grading."
    return "Not sure: these data fit both no gap and one that matters."


def caveat(terms: Terms) -> str:
    """What would overturn a claim, or why there is too little to go on."""
    result = terms.result
    if result.annotation.status == "detected":
        moved = "prevalence" in result.verdict or "acquisition" in result.verdict
        return certainty.only_suggested(terms, or_offset=moved and not result.evidence.same_instruments)
    if result.reason == "weak_model" and (auroc := differences.weak_auroc(result)):
        return (
            f"Given two cases with different labels, the model of {terms.a} tells which is "
            f"which {percent(auroc.value)} of the time; guessing gives 50%."
        )
    return too_few(terms) if result.reason == "few_rows" else ""


def may_describe_patients(result: Result) -> list[str]:
    """Columns that were blamed on the measuring, but predict the label as a cause of severity would."""
    return [column.name for column in result.columns if column.unexplained and column.predicts_label]


def _two_readings(terms: Terms) -> str:
    """From the inputs alone, other patients and other instruments look the same."""
    result = terms.result
    if "acquisition" not in result.verdict or result.evidence.paired or scanner.difference(result):
        return ""
    line = "Either the patients differ or the instruments do. "
    line += "If both measure alike, say so with --same-instruments"
    columns = may_describe_patients(result)
    if 0 < len(columns) == sum(column.unexplained for column in result.columns) <= 3:
        line += (
            f"; if only {listing(columns)} describe{'s' * (len(columns) == 1)} the patients, with --case-mix"
        )
    return f"{line}."


def erasing(terms: Terms) -> str:
    """How large a scanner offset would do away with the gap."""
    severity = terms.result.evidence.severity
    if severity is None or severity.erasing_offset is None:
        return f"A scanner offset in {terms.b} would erase the gap only if it exceeded 4 SD of severity."
    size, way = fixed(abs(severity.erasing_offset), 2), "low" if severity.erasing_offset < 0 else "high"
    return f"A scanner offset would erase the gap if it made {terms.b} read {size} SD too {way} in severity."
