"""The answer, in at most six plain lines."""

from __future__ import annotations

from annoshift.core.result import Result
from annoshift.questions.diagnose.prose import certainty, differences, rereads, scanner, subgroups
from annoshift.questions.diagnose.prose.advice import next_step
from annoshift.questions.diagnose.prose.shortage import too_few
from annoshift.questions.diagnose.prose.terms import Terms, claimed_beside_inputs, correction
from annoshift.report.terms import fixed, lowered, percent
from annoshift.util.words import count, listing

_MOST_LINES = 6
_ALIKE_SDS = 0.25  # the case mix "looks alike" if the interval of severity's shift stays within this


def answer(result: Result) -> list[str]:
    """The headline first, and the next step last."""
    first, final = Terms(result), Terms(result.final)
    by_rereads = rereads.of_reread(result)
    doubt = " ".join(filter(None, [caveat(final) * (not (by_rereads and result.measured)), by_rereads]))
    if result.harmonised:
        opening = [headline(first), f"{scanner.after(result)} {lowered(headline(final))}", size_of_gap(final)]
        details = [" ".join(filter(None, [differences.where(final), _two_readings(first)]))]
    else:
        opening = [headline(final), size_of_gap(final)]
        supposing = "" if result.annotation.basis == "reread" else scanner.conditional(result)
        inputs = " ".join(filter(None, [scanner.failure(result) or _inputs(final), _two_readings(first)]))
        details = [differences.where(final), inputs, supposing]
    details.insert(0, subgroups.within(result))
    closing = [*filter(None, [doubt, rereads.of_standard(result)]), f"Next: {next_step(result)}."]
    return [*opening, *filter(None, details)][: _MOST_LINES - len(closing)] + closing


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
    annotation, labels = terms.result.annotation, terms.result.evidence.labels
    if (bounds := terms.result.bounds) is None:
        if labels.difference is None:
            return "Whether they label alike can't be told from these data."
        means = f"{terms.mean(labels.mean_b)} in {terms.b} and {terms.mean(labels.mean_a)} in {terms.a}"
        return f"Whether they grade alike can't be told from these data; {terms.average} is {means}."
    (low, high), gap, interval = bounds, terms.span(*bounds), f"({terms.range})"
    if annotation.status != "detected":
        if annotation.status == "not_identifiable":
            line = (
                f"Whether they grade alike can't be told: the labelling gap in {terms.measure} may be {gap}"
            )
        elif terms.result.undecided:
            line = f"No labelling gap is shown, but one of {gap} in {terms.measure} is not ruled out"
        else:
            line = f"Any labelling gap in {terms.measure} is {terms.small}: {gap}"
        rest = (
            certainty.though_small(terms) or certainty.ruled_out(terms),
            "" if terms.result.undecided else differences.open_boundaries(terms),
        )
        return " ".join(filter(None, [f"{line} {interval}.", *rest]))
    if low <= 0 <= high:
        return f"The net gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    kind = "labelling" if terms.result.measured else "suggested"
    line = f"The {kind} gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    return f"{line} {certainty.beside_the_whole(terms)}".rstrip()


def _inputs(terms: Terms) -> str:
    result = terms.result
    inputs, severity, paired = result.evidence.inputs, result.evidence.severity, result.evidence.paired
    if paired:
        name = terms.scale.agreement[0]
        agreement = (
            f": {name} {fixed(paired.kappa.value, 2)}, where 1 is full agreement" if paired.kappa else ""
        )
        return f"Both labelled the same {count(paired.cases, 'case')}{agreement}."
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


def caveat(terms: Terms) -> str:
    """What would overturn a claim, or why there is too little to go on."""
    result = terms.result
    if result.verdict == "prevalence_and_annotation" and not result.evidence.same_instruments:
        return f"{erasing(terms)} {certainty.only_suggested(terms)}".rstrip()
    if result.annotation.status == "detected":
        return certainty.only_suggested(terms)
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
