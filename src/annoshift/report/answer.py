"""The answer, in at most six plain lines."""

from __future__ import annotations

from collections import defaultdict

from annoshift.read.words import count, listing, quote
from annoshift.report.terms import TITLES, Terms, confidence, fixed, names, percent, short
from annoshift.result import Comparisons, Diagnosis


def answer(result: Diagnosis | Comparisons) -> list[str]:
    """The headline first, and the next step last."""
    if isinstance(result, Comparisons):
        return _of_many(result)
    final = Terms(result.harmonised or result)
    if result.harmonised:
        lines = [_corrected(result, result.harmonised), f"After that, {_lowered(headline(final))}"]
        lines += [_size(final), _where(final), _caveat(final)]
    else:
        lines = [headline(final), _size(final), _where(final), _inputs(final), _caveat(final)]
    return [*filter(None, lines), f"Next: {next_step(result)}."]


def _lowered(line: str) -> str:
    return line[0].lower() + line[1:]


def headline(terms: Terms) -> str:
    result, a, b = terms.result, terms.a, terms.b
    match result.verdict:
        case "no_shift":
            return f"Consistent with no shift: {b} and {a} label alike{_on_average(terms)}."
        case "annotation":
            return f"Consistent with annotation shift: {_grading(terms)}."
        case "prevalence":
            return f"Consistent with prevalence shift: {b} has {_case_mix(terms)} than {a}."
        case "prevalence_and_annotation":
            return f"Consistent with prevalence and annotation shift: the case mix differs, and {_grading(terms)}."
        case "inconclusive":
            return f"Inconclusive: {_why_inconclusive(terms)}."
    ending = {"nonrecoverable_acquisition": ", and no correction was found", "acquisition": ""}
    return f"Consistent with acquisition shift: {b} measures differently from {a}{ending.get(result.verdict, '')}."


def _on_average(terms: Terms) -> str:
    return " on average" if terms.result.evidence.paired else ""


def _grading(terms: Terms) -> str:
    evidence, a, b = terms.result.evidence, terms.a, terms.b
    severity, kind = evidence.severity, terms.result.annotation.kind
    if kind in ("higher", "lower"):
        return f"{b} {terms.grades(kind)} than {a} {'does' if evidence.paired else 'would'}"
    if kind == "noisier":
        worse, better = (a, b) if severity and severity.noisier == "a" else (b, a)
        return f"{worse} labels less consistently than {better}"
    if terms.kind == "classes":
        return f"{b} uses the classes differently from {a}"
    if opposed(terms.result):
        return f"the labels of {b} run opposite to those of {a}"
    return f"{b} grades higher than {a} on one part of the scale, and lower on another"


def opposed(result: Diagnosis) -> bool:
    paired, severity = result.evidence.paired, result.evidence.severity
    return paired.opposed if paired else severity is not None and severity.inverted


def _case_mix(terms: Terms) -> str:
    severity = terms.result.evidence.severity
    if severity is None or terms.kind == "classes":
        return "more cases of some classes, and fewer of others,"
    spread = f"a {'wider' if severity.log_spread.value > 0 else 'narrower'} range of severity"
    if not severity.mean_moved:
        return spread
    up = severity.mean_shift.value > 0
    mean = (
        f"{'more' if up else 'fewer'} cases that look {terms.positive}"
        if terms.kind == "binary"
        else f"more cases from the {'high' if up else 'low'} end of the scale"
    )
    return f"{mean}, and {spread}," if severity.spread_moved else mean


def _why_inconclusive(terms: Terms) -> str:
    result, a, b = terms.result, terms.a, terms.b
    severity = result.evidence.severity
    worse = a if severity and severity.noisier == "a" else b
    source = "the score predicts" if _scores_only(result) else "the inputs predict"
    return {
        "few_rows": f"too few cases to compare how {a} and {b} label",
        "weak_model": f"{source} the labels of {a} too poorly to tell grading from case mix",
        "labels_or_inputs_noisier": f"labels and inputs agree less well in {worse}, and either could be at fault",
        "too_wide": f"no difference in grading between {b} and {a} is shown, but one that matters isn't ruled out",
        "shares_unexplained": f"the labels of {b} and {a} differ, and neither grading nor case mix is shown to be why",
        "gap_without_shares": f"like cases get other labels in {b} than in {a}, but grading needn't be the cause",
        "gap_with_spread": f"the range of severity differs too much between {b} and {a} to compare their grading",
    }.get(result.reason or "", f"the evidence on {b} and {a} fits more than one cause")


def _scores_only(result: Diagnosis) -> bool:
    return result.evidence.inputs is None


def _corrected(first: Diagnosis, repeated: Diagnosis) -> str:
    terms = Terms(first)
    return (
        f"Consistent with acquisition shift: {terms.b} measures differently from {terms.a}, "
        f"and {correction(repeated)} corrects it."
    )


def correction(repeated: Diagnosis, most: int = 3) -> str:
    """Such as `leaving out 'chol'`."""
    done = repeated.correction
    steps = [("leaving out", done.dropped), ("evening out the gaps in", done.blanked)] if done else []
    return " and ".join(f"{verb} {listing(columns, most)}" for verb, columns in steps if columns)


def _size(terms: Terms) -> str:
    annotation, labels = terms.result.annotation, terms.result.evidence.labels
    low, high = annotation.low, annotation.high
    if low is None or high is None:
        if labels.difference is None:
            return "Whether they label alike can't be told from these data."
        means = f"{terms.mean(labels.mean_b)} in {terms.b} and {terms.mean(labels.mean_a)} in {terms.a}"
        verb = "are" if terms.measure == "positives" else "is"
        return f"Whether they grade alike can't be told from these data; {terms.measure} {verb} {means}."
    gap, interval = terms.span(low, high), f"({terms.interval})"
    if annotation.status == "not_detected":
        if terms.result.verdict == "no_shift":
            return f"Any grading gap in {terms.measure} is small: {gap} {interval}."
        return f"No grading gap is shown, but one of {gap} in {terms.measure} is not ruled out {interval}."
    difference = labels.difference.value if labels.difference else 0.0
    if terms.result.evidence.paired or min(low * difference, high * difference) <= 0:
        return f"The grading gap in {terms.measure}, {terms.b} minus {terms.a}, is {gap} {interval}."
    size = terms.amount(abs(difference), signed=False)
    whole = f"difference of {size}" if terms.kind == "continuous" else f"{size}-{terms.unit[:-1]} difference"
    share = terms.span(*sorted((abs(low), abs(high))), signed=False)
    return f"Of the {whole} in {terms.measure}, {share} come from grading {interval}."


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
    shown = all(gap and gap.narrow for gap in others)
    return f"They differ on {names(higher or lower)}, and agree elsewhere{'' if shown else ' as far as these cases show'}."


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
    if result.reason == "score_offset":
        return f"The inputs suggest another case mix {classifier}, yet the label shares are the same."
    if declared := [column.name for column in result.columns if column.case_mix]:
        return (
            f"The inputs differ {classifier}, but no more than severity and {listing(declared, 3)} explain."
        )
    if severity.mean_moved or severity.spread_moved:
        return f"The inputs differ no more than a different case mix explains {classifier}."
    if inputs.accuracy.low > 0.55:
        return f"The inputs differ somewhat {classifier}, but the case mix looks alike."
    return f"The inputs look alike {classifier}, and so does the case mix."


def _caveat(terms: Terms) -> str:
    result = terms.result
    if result.verdict == "prevalence_and_annotation":
        return erasing(terms)
    if result.reason == "weak_model":
        transfer = result.evidence.transfer
        if transfer and transfer.a_to_a and transfer.a_to_a.auroc:
            return f"The model of {terms.a} has an AUROC of {fixed(transfer.a_to_a.auroc.value, 2)}, where chance is 0.50."
    if result.reason == "few_rows":
        a, b = (
            f"{short(side.name)} has {count(side.groups, _case(result))}" for side in (result.a, result.b)
        )
        return f"{a} and {b}; both need enough with each of two labels."
    return ""


def _case(result: Diagnosis) -> str:
    return "patient" if result.a.groups < result.a.rows or result.b.groups < result.b.rows else "case"


def erasing(terms: Terms) -> str:
    """How large a scanner offset would do away with the gap."""
    severity, total = terms.result.evidence.severity, terms.result.evidence.gap
    if severity and severity.erasing_offset is not None:
        size, way = abs(severity.erasing_offset), "low" if severity.erasing_offset < 0 else "high"
        return (
            f"A scanner offset would erase the gap if it made {terms.b} read {fixed(size, 2)} SD too {way} "
            "in severity."
        )
    if total and total.found and terms.kind != "classes":
        return f"To erase the gap, a scanner offset in {terms.b} would have to exceed 4 SD of severity."
    return (
        f"A scanner offset in {terms.b} could mimic the gap; with no net direction, its size can't be given."
    )


def next_step(result: Diagnosis, *, confirm: bool = True) -> str:
    """Without `confirm`, only what can be done short of regrading, which may be nothing."""
    terms = Terms(result.harmonised or result)
    action, joint = _action(terms)
    if result.harmonised and terms.result.verdict == "no_shift":
        action = f"pool only after {correction(terms.result)}"
    if not confirm or not joint or terms.result.evidence.paired:
        return action
    return f"{action}{joint} have {terms.a} regrade a sample of {terms.b} (--paired)"


def _action(terms: Terms) -> tuple[str, str]:
    """What to do, and the words that lead on to regrading where that would help."""
    result, paired = terms.result, terms.result.evidence.paired
    if result.annotation.status == "detected":
        if opposed(result):
            return "check that both code their labels the same way round", ""
        if result.annotation.kind == "noisier":
            return "have some cases graded twice within each domain, and compare the readings (--paired)", ""
        agree = "what each class means" if terms.kind == "classes" else "the borderline cases"
        return f"agree on {agree} before pooling", ". To confirm,"
    if result.verdict == "no_shift":
        return "nothing here speaks against pooling", ""
    if result.verdict == "prevalence":
        return "allow for case mix when you pool", ". To narrow the gap,"
    if paired and result.verdict == "acquisition":
        return "find out why the same cases have other measurements, before you pool the inputs", ""
    if paired:
        return "have both grade more cases", ""
    if result.reason == "few_rows" and terms.kind == "grades":
        return "add cases, or merge grades with --cut", ", or"
    if result.reason in ("few_rows", "too_wide", "shares_unexplained"):
        return "add cases", ", or"
    if result.reason == "weak_model":
        return "add inputs that show severity, or a better model's output (--score)", ", or"
    return "", "to settle it,"


def outcome(result: Diagnosis) -> str:
    """A verdict in a few words, with what followed a correction."""
    title = TITLES[result.verdict]
    return f"{title}; then {_lowered(TITLES[result.harmonised.verdict])}" if result.harmonised else title


def _of_many(result: Comparisons) -> list[str]:
    against = short(result.reference) if result.reference is not None else "the others pooled"
    by_status: dict[str, list[str]] = defaultdict(list)
    for name, one in result.comparisons.items():
        final = one.harmonised or one
        status = one.annotation.status
        by_status[
            "unsure" if status == "not_detected" and final.verdict == "inconclusive" else status
        ].append(name)
    found, total = by_status["detected"], len(result.comparisons)
    unknown = by_status["not_identifiable"] + by_status["unsure"]
    if found:
        ways = (f"{short(name, 30)} ({result.comparisons[name].annotation.kind})" for name in found)
        lines = [f"Consistent with annotation shift in {len(found)} of {total} domains, against {against}: "]
        lines[0] += f"{listing(ways, 4, quoted=False)}."
    elif len(unknown) == total:
        lines = [
            f"Whether any of {total} domains grades differently from {against} can't be told from these data."
        ]
    else:
        lines = [f"No annotation shift is shown in any of {total} domains, against {against}."]
    if alike := by_status["not_detected"]:
        lines.append(
            f"No grading gap is shown for {names(alike)}; the table says how large a gap isn't ruled out."
        )
    if unknown and len(unknown) < total:
        lines.append(f"These data can't tell for {names(unknown)}.")
    causes = {
        "a different case mix": [
            n for n, one in result.comparisons.items() if "prevalence" in _verdicts(one)
        ],
        "different measuring": [
            n for n, one in result.comparisons.items() if "acquisition" in _verdicts(one)
        ],
    }
    if other := [f"{cause} in {names(own, 3)}" for cause, own in causes.items() if own]:
        lines.append(f"The evidence points to {', and to '.join(other)}.")
    level = confidence(next(iter(result.comparisons.values())).confidence_level)
    lines.append(f"Each interval is at {level}, to allow for {total} comparisons.")
    return [*lines, f"Next: {next_step_of_many(result)}."]


def _verdicts(result: Diagnosis) -> str:
    return " ".join(one.verdict for one in (result, result.harmonised) if one)


def next_step_of_many(result: Comparisons) -> str:
    ones = result.comparisons.values()
    found = [one for one in ones if one.annotation.status == "detected"]
    if len(found) > 1 and result.reference is None:
        return (
            "one odd domain makes the others look odd too, so name a domain that you trust with --reference"
        )
    if found:
        return f"agree on the borderline cases with {names(one.b.name for one in found)} before pooling"
    if all(one.verdict == "no_shift" for one in ones):
        return "nothing here speaks against pooling"
    if any(one.evidence.paired for one in ones):
        return "have more cases graded by all"
    return "to settle it, have one team regrade a random sample from each domain, and compare with --paired"
