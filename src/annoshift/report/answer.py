"""The answer, in at most six plain lines."""

from __future__ import annotations

from annoshift.evidence.findings import Estimate
from annoshift.read.words import count, listing, quote
from annoshift.report import scanner, second
from annoshift.report.advice import next_step
from annoshift.report.many import answer_of_many
from annoshift.report.terms import (
    Terms,
    correction,
    fixed,
    in_places,
    lowered,
    names,
    opposed,
    percent,
    with_interval,
)
from annoshift.result import Comparisons, Diagnosis
from annoshift.rules import Rules

_MOST_LINES = 6
_ALIKE_SDS = 0.25  # the case mix "looks alike" if the interval of severity's shift stays within this


def answer(result: Diagnosis | Comparisons) -> list[str]:
    """The headline first, and the next step last."""
    if isinstance(result, Comparisons):
        return answer_of_many(result)
    first, final = Terms(result), Terms(result.harmonised or result)
    caveat = second.of_reread(result) or _caveat(final) or _maybe_case_mix(result)
    if result.harmonised:
        opening = [headline(first), f"{scanner.after(result)} {lowered(headline(final))}", _size(final)]
        details = [_where(final)]
    else:
        opening = [headline(final), _size(final)]
        supposing = "" if result.annotation.basis == "reread" else scanner.conditional(result)
        details = [_where(final), scanner.failure(result) or _inputs(final), supposing]
    closing = [*filter(None, [caveat, second.of_standard(result)]), f"Next: {next_step(result)}."]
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
        case _:
            cause, sign = "acquisition", f"{b} measures differently from {a}"
            if words := scanner.difference(result):
                sign = words
            elif result.harmonised:
                sign += f", and {correction(result.harmonised)} corrects it"
            elif result.verdict == "nonrecoverable_acquisition":
                sign += ", and no correction was found"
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
    if terms.kind == "classes":
        return f"{b} uses the classes differently from {a}"
    if opposed(terms.result):
        return f"the labels of {b} run opposite to those of {a}"
    return f"{b} grades higher than {a} on one part of the scale, and lower on another"


def _case_mix(terms: Terms) -> str:
    severity, reread = terms.result.evidence.severity, terms.result.reread
    if reread and reread.case_mix and reread.mix_differs:
        return _more_cases(terms, up=reread.case_mix.value > 0)
    if severity is None or terms.kind == "classes":
        return "more cases of some classes, and fewer of others,"
    spread = f"a {'wider' if severity.log_spread.value > 0 else 'narrower'} range of severity"
    if not severity.mean_moved:
        return spread
    mean = _more_cases(terms, up=severity.mean_shift.value > 0)
    return f"{mean}, and {spread}," if severity.spread_moved else mean


def _more_cases(terms: Terms, *, up: bool) -> str:
    if terms.kind == "binary":
        return f"{'more' if up else 'fewer'} cases that look {terms.positive}"
    return f"more cases from the {'high' if up else 'low'} end of the scale"


_INCONCLUSIVE = {
    "few_rows": "too few cases to compare how {a} and {b} label",
    "weak_model": "{source} the labels of {a} too poorly to tell grading from case mix",
    "labels_or_inputs_noisier": "labels and inputs agree less well in {worse}, and either could be at fault",
    "too_wide": "no difference in grading between {b} and {a} is shown, but one that matters isn't ruled out",
    "shares_unexplained": "the labels of {b} and {a} differ, but whether by grading or case mix is unclear",
    "gap_without_shares": "like cases get other labels in {b} than in {a}, but grading needn't be the cause",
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


def _weak_auroc(result: Diagnosis) -> Estimate | None:
    """That of our own model on A, unless it is good: then the user's score is what failed."""
    transfer = result.evidence.transfer
    auroc = transfer.a_to_a.auroc if result.evidence.inputs and transfer and transfer.a_to_a else None
    return auroc if auroc and auroc.low < Rules().min_auroc else None


def _size(terms: Terms) -> str:
    annotation, labels = terms.result.annotation, terms.result.evidence.labels
    low, high = annotation.low, annotation.high
    if low is None or high is None:
        if labels.difference is None:
            return "Whether they label alike can't be told from these data."
        means = f"{terms.mean(labels.mean_b)} in {terms.b} and {terms.mean(labels.mean_a)} in {terms.a}"
        measure = "the share of positives" if terms.measure == "positives" else terms.measure
        return f"Whether they grade alike can't be told from these data; {measure} is {means}."
    gap, interval = terms.span(low, high), f"({terms.interval})"
    if annotation.status == "not_detected":
        if terms.result.verdict == "no_shift" or (terms.result.reread and terms.result.reread.narrow):
            return f"Any labelling gap in {terms.measure} is small: {gap} {interval}."
        return f"No labelling gap is shown, but one of {gap} in {terms.measure} is not ruled out {interval}."
    difference = labels.difference.value if labels.difference else 0.0
    if low <= 0 <= high:
        return f"The net gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    if terms.result.evidence.paired or low * difference <= 0 or min(abs(low), abs(high)) > abs(difference):
        return f"The labelling gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    size = terms.amount(abs(difference), signed=False)
    share = terms.ends(*sorted((abs(low), abs(high))), signed=False)
    if terms.kind == "binary":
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
    if terms.kind == "classes":
        uses = [f"{names(own, 3)} {often} often" for own, often in ((higher, "more"), (lower, "less")) if own]
        return f"For like cases, {b} says {', and '.join(uses)}." if uses else ""
    if higher and lower:
        return f"They differ on {names(higher, 3)} ({b} higher), and on {names(lower, 3)} ({b} lower)."
    if terms.kind == "continuous":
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
        name = "kappa" if terms.kind in ("binary", "classes") else "weighted kappa"
        name = "concordance" if terms.kind == "continuous" else name
        agreement = f": {name} {fixed(paired.kappa.value, 2)}" if paired.kappa else ""
        return f"Both labelled the same {count(paired.cases, 'case')}{agreement}."
    if inputs is None:
        return "Acquisition wasn't checked: there are scores, but no inputs." if severity else ""
    classifier = f"(domain classifier {percent(inputs.accuracy.value)})"
    if inputs.unexplained:
        culprits = [column.name for column in result.columns if column.unexplained]
        where = f", most in {listing(culprits[:3])}" if culprits else ""
        return f"The inputs differ by more than case mix explains {classifier}{where}."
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
    if inputs.accuracy.low > 0.55:
        return f"The inputs differ somewhat {classifier}, but the case mix looks alike."
    if inputs.accuracy.high > 0.6:
        return f"No difference is shown in the inputs {classifier}, or in the case mix."
    return f"The inputs look alike {classifier}, and so does the case mix."


def _caveat(terms: Terms) -> str:
    result = terms.result
    if result.verdict == "prevalence_and_annotation":
        return erasing(terms)
    if result.reason == "weak_model" and (auroc := _weak_auroc(result)):
        return f"The model of {terms.a} has an AUROC of {with_interval(auroc)}, where chance is 0.50."
    if result.reason == "few_rows":
        given = result.settings.get("rules")  # a nested result has no settings of its own
        least, usually = (given["min_class_rows"], "") if given else (Rules().min_class_rows, "by default ")
        unit = "patient" if terms.grouped else "case"
        if result.evidence.paired:
            return f"That is {count(result.a.groups, unit)}, and {usually}it takes {least}."
        low, high = (
            ("with one class", "without")
            if terms.kind == "classes"
            else ("with a low label", "with a high one")
        )
        if terms.kind == "binary":
            low, high = f"called {terms.positive}", "not"
        sizes = f"{terms.a} has {count(result.a.groups, unit)} and {terms.b} has {result.b.groups:,}"
        return f"{sizes}; {usually}each needs {least} {low}, and as many {high}."
    return ""


def may_describe_patients(result: Diagnosis) -> list[str]:
    """Columns that were blamed on the measuring, but predict the label as a cause of severity would."""
    return [column.name for column in result.columns if column.unexplained and column.predicts_label]


def _maybe_case_mix(result: Diagnosis) -> str:
    columns = may_describe_patients(result)
    only_those = 0 < len(columns) == sum(column.unexplained for column in result.columns) <= 3
    if result.reason != "inputs_differ" or result.evidence.paired or not only_those:
        return ""
    subject = f"{listing(columns)} {'describes' if len(columns) == 1 else 'describe'}"
    return f"If {subject} the patients, as age does, and not the measuring, say so with --case-mix."


def erasing(terms: Terms) -> str:
    """How large a scanner offset would do away with the gap."""
    severity = terms.result.evidence.severity
    if severity is None or severity.erasing_offset is None:
        return f"To erase the gap, a scanner offset in {terms.b} would have to exceed 4 SD of severity."
    size, way = fixed(abs(severity.erasing_offset), 2), "low" if severity.erasing_offset < 0 else "high"
    return f"A scanner offset would erase the gap if it made {terms.b} read {size} SD too {way} in severity."
