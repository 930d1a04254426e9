"""The answer, in at most six plain lines."""

from __future__ import annotations

from annoshift.core.evidence import Estimate
from annoshift.core.result import ManyResults, Result
from annoshift.report.prose import certainty, rereads, scanner
from annoshift.report.prose.advice import next_step
from annoshift.report.prose.many import answer_of_many
from annoshift.report.prose.terms import (
    Terms,
    claimed_beside_inputs,
    correction,
    fixed,
    in_places,
    lowered,
    names,
    opposed,
    percent,
    with_interval,
)
from annoshift.util.words import count, listing, quote

_MOST_LINES = 6
_ALIKE_SDS = 0.25  # the case mix "looks alike" if the interval of severity's shift stays within this


def answer(result: Result | ManyResults) -> list[str]:
    """The headline first, and the next step last."""
    if isinstance(result, ManyResults):
        return answer_of_many(result)
    first, final = Terms(result), Terms(result.harmonised or result)
    doubt = rereads.of_reread(result) or caveat(final)
    if result.harmonised:
        opening = [headline(first), f"{scanner.after(result)} {lowered(headline(final))}", _size(final)]
        details = [" ".join(filter(None, [_where(final), _two_readings(first)]))]
    else:
        opening = [headline(final), _size(final)]
        supposing = "" if result.annotation.basis == "reread" else scanner.conditional(result)
        inputs = " ".join(filter(None, [scanner.failure(result) or _inputs(final), _two_readings(first)]))
        details = [_where(final), inputs, supposing]
    closing = [*filter(None, [doubt, rereads.of_standard(result)]), f"Next: {next_step(result)}."]
    return [*opening, *filter(None, details)][: _MOST_LINES - len(closing)] + closing


def headline(terms: Terms) -> str:
    result, a, b = terms.result, terms.a, terms.b
    if result.verdict == "inconclusive":
        return f"Inconclusive: {_why_inconclusive(terms)}."
    match result.verdict:
        case "no_shift":
            cause, sign = (
                "no",
                f"{b} and {a} label alike" + " on average" * (result.annotation.basis != "model"),
            )
        case "annotation":
            cause, sign = "annotation", _grading(terms)
        case "prevalence":
            cause, sign = "prevalence", f"{b} has {_case_mix(terms)} than {a}"
        case "prevalence_and_annotation":
            cause, sign = "prevalence and annotation", f"the case mix differs, and {_grading(terms)}"
        case _ if claimed_beside_inputs(result):
            return f"Consistent with annotation shift, although the inputs differ too: {_grading(terms)}."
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
    return f"Consistent with {cause} shift: {sign}."


def _grading(terms: Terms) -> str:
    evidence, a, b = terms.result.evidence, terms.a, terms.b
    severity, kind = evidence.severity, terms.result.annotation.kind
    if kind in ("higher", "lower"):
        where = ", on part of the scale" if in_places(terms.result) else ""
        return f"{b} {terms.grades(kind)} than {a} {'does' if evidence.paired else 'would'}{where}"
    if kind == "noisier":
        worse, better = (a, b) if severity and severity.noisier == "a" else (b, a)
        return f"{worse} labels less consistently than {better}"
    if not terms.scale.ordered:
        return f"{b} uses the classes differently from {a}"
    if opposed(terms.result):
        return f"the labels of {b} run opposite to those of {a}"
    return f"{b} grades higher than {a} on one part of the scale, and lower on another"


def _case_mix(terms: Terms) -> str:
    severity, reread = terms.result.evidence.severity, terms.result.reread
    if reread and reread.case_mix and reread.mix_differs:
        return _more_cases(terms, up=reread.case_mix.value > 0)
    if severity is None or not terms.scale.ordered:
        return "more cases of some classes, and fewer of others,"
    spread = f"a {'wider' if severity.log_spread.value > 0 else 'narrower'} range of severity"
    if not severity.mean_moved:
        return spread if severity.spread_moved else "other kinds of patient"
    mean = _more_cases(terms, up=severity.mean_shift.value > 0)
    return f"{mean}, and {spread}," if severity.spread_moved else mean


def _more_cases(terms: Terms, *, up: bool) -> str:
    if terms.scale.yes_no:
        return f"{'more' if up else 'fewer'} cases that look {terms.positive}"
    return f"more cases from the {'high' if up else 'low'} end of the scale"


_INCONCLUSIVE = {
    "few_rows": "too few cases to compare how {a} and {b} label",
    "weak_model": "{source} the labels of {a} too poorly to tell grading from case mix",
    "labels_or_inputs_noisier": "labels and inputs agree less well in {worse}, and either could be at fault",
    "too_wide": "no difference in grading between {b} and {a} is shown, but one that matters isn't ruled out",
    "shares_unexplained": "the labels of {b} and {a} differ, but whether by grading or case mix is unclear",
    "gap_without_shares": "severity seems to differ between {b} and {a} by more than their labels bear out",
    "gap_with_spread": "the range of severity differs too much between {b} and {a} to compare their grading",
}


def _why_inconclusive(terms: Terms) -> str:
    evidence, reread = terms.result.evidence, terms.result.reread
    if (
        reread
        and terms.result.annotation.basis == "reread"
        and terms.result.reason != "labels_or_inputs_noisier"
    ):
        rest = (
            "whether case mix or measuring differs is unclear"
            if reread.narrow
            else "one that matters isn't ruled out"
        )
        return f"the re-reads show no labelling gap between {terms.b} and {terms.a}, but {rest}"
    wording = _INCONCLUSIVE.get(terms.result.reason or "", "the evidence on {b} and {a} fits several causes")
    return wording.format(
        a=terms.a,
        b=terms.b,
        worse=terms.a if evidence.severity and evidence.severity.noisier == "a" else terms.b,
        source="the inputs predict" if _weak_auroc(terms.result) else "the score predicts",
    )


def _weak_auroc(result: Result) -> Estimate | None:
    """That of our own model on A, unless it is good: then the user's score is what failed."""
    transfer = result.evidence.transfer
    auroc = transfer.a_to_a.auroc if result.evidence.inputs and transfer and transfer.a_to_a else None
    return auroc if auroc and auroc.low < result.rules.min_auroc else None


def _size(terms: Terms) -> str:
    annotation, labels = terms.result.annotation, terms.result.evidence.labels
    if (bounds := terms.result.bounds) is None:
        if labels.difference is None:
            return "Whether they label alike can't be told from these data."
        means = f"{terms.mean(labels.mean_b)} in {terms.b} and {terms.mean(labels.mean_a)} in {terms.a}"
        measure = "the share of positives" if terms.measure == "positives" else terms.measure
        return f"Whether they grade alike can't be told from these data; {measure} is {means}."
    (low, high), gap, interval = bounds, terms.span(*bounds), f"({terms.interval})"
    if annotation.status != "detected":
        if annotation.status == "not_identifiable":
            line = (
                f"Whether they grade alike can't be told: the labelling gap in {terms.measure} may be {gap}"
            )
        elif terms.result.undecided:
            line = f"No labelling gap is shown, but one of {gap} in {terms.measure} is not ruled out"
        else:
            line = f"Any labelling gap in {terms.measure} is small: {gap}"
        return f"{line} {interval}. {certainty.ruled_out(terms)}".rstrip()
    difference = labels.difference.value if labels.difference else 0.0
    if low <= 0 <= high:
        return f"The net gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    # Bounds with an allowance reach well past the labels' difference, and don't read as a part of it.
    allowance = terms.result.evidence.allowance
    reach = (max if allowance and allowance.needed else min)(abs(low), abs(high))
    if terms.result.evidence.paired or low * difference <= 0 or reach > abs(difference):
        return f"The labelling gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    size = terms.amount(abs(difference), signed=False)
    share = terms.ends(*sorted((abs(low), abs(high))), signed=False)
    if terms.scale.yes_no:
        return (
            f"Of the {size}-point difference in {terms.measure}, {share} points come from grading {interval}."
        )
    return f"Of the difference of {size} in {terms.measure}, {share} comes from grading {interval}."


def _where(terms: Terms) -> str:
    """The boundaries or classes on which the domains differ."""
    annotation, a, b = terms.result.annotation, terms.a, terms.b
    if annotation.status != "detected" or not annotation.parts:
        return ""
    if annotation.exchanged:
        return _exchanged(annotation.exchanged, a, b)
    if annotation.kind == "noisier" or opposed(terms.result):
        return ""
    higher, lower = (
        [terms.part(part) for part in annotation.parts if part.gap and part.gap.found == way]
        for way in ("higher", "lower")
    )
    if not terms.scale.ordered:
        uses = [f"{names(own, 3)} {often} often" for own, often in ((higher, "more"), (lower, "less")) if own]
        return f"For like cases, {b} says {', and '.join(uses)}." if uses else ""
    if higher and lower:
        return f"They differ on {names(higher, 3)} ({b} higher), and on {names(lower, 3)} ({b} lower)."
    if not terms.scale.discrete:
        return ""
    if not higher and not lower:
        return "The gap is spread over the scale: no single boundary shows it alone."
    others = [part.gap for part in annotation.parts if not (part.gap and part.gap.found)]
    if not others:
        return "They differ at every boundary between grades."
    hedge = "" if all(gap and gap.narrow for gap in others) else " as far as these cases show"
    return f"They differ on {names(higher or lower)}, and agree elsewhere{hedge}."


def _exchanged(pairs: tuple[tuple[str, str], ...], a: str, b: str) -> str:
    swapped = [f"{quote(x)} with {quote(y)}" for x, y in pairs if (y, x) in pairs and x < y]
    moved = [f"{quote(y)} where {a} would say {quote(x)}" for x, y in pairs if (y, x) not in pairs]
    doings = [
        f"{verb} {names(own, 2)}" for verb, own in (("exchanges", swapped), ("often says", moved)) if own
    ]
    return f"For like cases, {b} {', and '.join(doings)}."


def _inputs(terms: Terms) -> str:
    result = terms.result
    inputs, severity, paired = result.evidence.inputs, result.evidence.severity, result.evidence.paired
    if paired:
        name = terms.scale.agreement[0]
        agreement = f": {name} {fixed(paired.kappa.value, 2)}" if paired.kappa else ""
        return f"Both labelled the same {count(paired.cases, 'case')}{agreement}."
    if inputs is None:
        return "Acquisition wasn't checked: there are scores, but no inputs." if severity else ""
    classifier = f"(domain classifier {percent(inputs.accuracy.value)})"
    if inputs.unexplained:
        culprits = [column.name for column in result.columns if column.unexplained]
        where = f", most in {listing(culprits[:3])}" if culprits else ""
        vouched = " You vouch for the instruments, so the patients do." * result.evidence.same_instruments
        return f"The inputs differ by more than severity explains {classifier}{where}.{vouched}"
    if severity is None:
        return ""
    if result.reread and result.reread.conflict and result.reason != "score_offset":
        return f"The inputs {classifier} suggested another gap, so they may be measured differently too."
    if result.reread and result.reread.verdict_before != result.verdict:
        return ""
    if result.reason == "score_offset":
        return f"The inputs suggest another case mix {classifier}, yet the label shares are the same."
    if declared := [column.name for column in result.columns if column.case_mix]:
        return (
            f"The inputs differ {classifier}, but no more than severity and {listing(declared, 3)} explain."
        )
    if severity.mean_moved or severity.spread_moved:
        return f"The inputs differ no more than a different case mix explains {classifier}."
    if max(-severity.mean_shift.low, severity.mean_shift.high) > _ALIKE_SDS:
        return f"The inputs differ little {classifier}, but a change of case mix isn't ruled out."
    if inputs.accuracy.low > 0.55 or (result.evidence.allowance and result.evidence.allowance.size):
        return f"The inputs differ somewhat {classifier}, but the case mix looks alike."
    if inputs.accuracy.high > 0.6:
        return f"No difference is shown in the inputs {classifier}, or in the case mix."
    return f"The inputs look alike {classifier}, and so does the case mix."


def caveat(terms: Terms) -> str:
    """What would overturn a claim, or why there is too little to go on."""
    result = terms.result
    if result.verdict == "prevalence_and_annotation" and not result.evidence.same_instruments:
        return f"{erasing(terms)} {certainty.unrecorded_cause(terms)}".rstrip()
    if result.annotation.status == "detected":
        return certainty.unrecorded_cause(terms)
    if result.reason == "weak_model" and (auroc := _weak_auroc(result)):
        return f"The model of {terms.a} has an AUROC of {with_interval(auroc)}, where chance is 0.50."
    if result.reason == "few_rows":
        least, unit = result.rules.min_class_rows, "patient" if terms.grouped else "case"
        if result.evidence.paired:
            return f"That is {count(result.a.groups, unit)}, and it takes {least}."
        low, high = (
            ("with one class", "without")
            if not terms.scale.ordered
            else ("with a low label", "with a high one")
        )
        if terms.scale.yes_no:
            low, high = f"called {terms.positive}", "not"
        sizes = f"{terms.a} has {count(result.a.groups, unit)} and {terms.b} has {result.b.groups:,}"
        return f"{sizes}; each needs {least} {low}, and as many {high}."
    return ""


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
        return f"To erase the gap, a scanner offset in {terms.b} would have to exceed 4 SD of severity."
    size, way = fixed(abs(severity.erasing_offset), 2), "low" if severity.erasing_offset < 0 else "high"
    return f"A scanner offset would erase the gap if it made {terms.b} read {size} SD too {way} in severity."
