"""What differs between two domains, as clauses that the answer and the page's first screen share."""

from __future__ import annotations

from annoshift.core.evidence import Estimate, Gap
from annoshift.core.result import Column, Result
from annoshift.questions.diagnose.prose.terms import Terms, in_places, opposed
from annoshift.report.terms import names, points_up
from annoshift.util.words import listing, quote

_MOST_COLUMNS = 5
_MATTERS = 0.5  # of the leading column's distance
_MOSTLY = 0.5  # of the rows


def grading(terms: Terms) -> str:
    """How the graders differ, given that they do."""
    evidence, a, b = terms.result.evidence, terms.a, terms.b
    severity, kind = evidence.severity, terms.result.annotation.kind
    if kind in ("higher", "lower"):
        where = ", on part of the scale" if in_places(terms.result) else ""
        return f"{b} {terms.grades(kind)} than {a} {'does' if evidence.paired else 'would'}{where}"
    if kind == "noisier":
        worse, better = (a, b) if severity and severity.noisier == "a" else (b, a)
        return f"{worse} labels less consistently than {better}"
    if terms.result.by and terms.result.varies:
        return f"how {b} grades against {a} depends on {quote(terms.result.by.column)}"
    if not terms.scale.ordered:
        return f"{b} uses the classes differently from {a}"
    if opposed(terms.result):
        return f"the labels of {b} run opposite to those of {a}"
    return f"{b} grades higher than {a} on one part of the scale, and lower on another"


def case_mix(terms: Terms) -> str:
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


def agreement(terms: Terms) -> str:
    """How far the graders agree, given that a gap that matters is ruled out."""
    result = terms.result
    if result.declared.tolerance is not None:
        return f"{terms.b} and {terms.a} label within your tolerance of each other"
    on_average = result.annotation.basis != "model" or bool(open_boundaries(terms))
    return f"{terms.b} and {terms.a} label alike" + " on average" * on_average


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


def why_inconclusive(terms: Terms) -> str:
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
        source="the inputs predict" if weak_auroc(terms.result) else "the score predicts",
    )


def weak_auroc(result: Result) -> Estimate | None:
    """That of our own model on A, unless it is good: then the user's score is what failed."""
    transfer = result.evidence.transfer
    auroc = transfer.a_to_a.auroc if result.evidence.inputs and transfer and transfer.a_to_a else None
    return auroc if auroc and auroc.low < result.rules.min_auroc else None


def where(terms: Terms) -> str:
    """The boundaries or classes on which the domains differ."""
    annotation, b = terms.result.annotation, terms.b
    if annotation.status != "detected" or not annotation.parts:
        return ""
    if annotation.exchanged:
        return _exchanged(terms)
    if annotation.kind == "noisier" or opposed(terms.result):
        return ""
    higher, lower = (
        [terms.part(part) for part in annotation.parts if part.gap and part.gap.found == way]
        for way in ("higher", "lower")
    )
    if not terms.scale.ordered:
        uses = [
            f"{listing(own, 3, quoted=False)} {often} often"
            for own, often in ((higher, "more"), (lower, "less"))
            if own
        ]
        return f"For like cases, {b} says {', and '.join(uses)}." if uses else ""
    if higher and lower:
        return f"They differ on {names(higher, 3)} ({b} higher), and on {names(lower, 3)} ({b} lower)."
    if not terms.scale.discrete:
        return ""
    if not higher and not lower:
        return "The gap is spread over the scale: no single boundary shows it alone."
    if len(higher or lower) == len(annotation.parts):
        return "They differ at every boundary between grades."
    line, doubt = f"They differ on {names(higher or lower)}", open_boundaries(terms)
    others = [part.gap for part in annotation.parts if not (part.gap and part.gap.found)]
    narrow = {terms.part(p): p.gap for p in annotation.parts if p.gap and p.gap.narrow and not p.gap.found}
    if not narrow:
        return f"{line}. {doubt}"
    reach = max(map(_reach, narrow.values()))
    if not doubt:
        return f"{line}, and agree elsewhere to within {points_up(reach)}."
    if all(gap and _reach(gap) <= reach for gap in others):  # as few points may matter for a rare grade
        return f"{line}; elsewhere any gap is at most {points_up(reach)}."
    return f"{line}, and agree on {names(narrow, 3)} to within {points_up(reach)}. {doubt}"


def _reach(gap: Gap) -> float:
    return max(-gap.low, gap.high)


def open_boundaries(terms: Terms) -> str:
    """The boundaries between grades at which a gap is neither shown nor ruled out."""
    parts = terms.result.annotation.parts if terms.scale.ordered and terms.scale.discrete else ()
    wide = {terms.part(p): p.gap for p in parts if p.gap and not (p.gap.found or p.gap.narrow)}
    said = []
    if wide:
        reach = points_up(max(map(_reach, wide.values())))
        said.append(f"On {names(wide, 3)}, a gap of up to {reach} isn't ruled out.")
    if rare := [terms.part(part) for part in parts if part.gap is None]:
        said.append(f"Too few cases show {names(rare, 3)}.")
    return " ".join(said)


def _exchanged(terms: Terms) -> str:
    pairs, a, b, quote = terms.result.annotation.exchanged, terms.a, terms.b, terms.quoted
    swapped = [f"{quote(x)} with {quote(y)}" for x, y in pairs if (y, x) in pairs and x < y]
    moved = [f"{quote(y)} where {a} would say {quote(x)}" for x, y in pairs if (y, x) not in pairs]
    doings = [
        f"{verb} {listing(own, 2, quoted=False)}"
        for verb, own in (("exchanges", swapped), ("often says", moved))
        if own
    ]
    return f"For like cases, {b} {', and '.join(doings)}."


def leading_columns(result: Result) -> list[Column]:
    """The few columns that matter, the most different first. Those that severity explains stand back."""
    ranked = [column for column in result.columns if column.unexplained] or list(result.columns)
    return [column for column in ranked if column.distance >= _MATTERS * ranked[0].distance][:_MOST_COLUMNS]


def most_in(terms: Terms) -> str:
    """Such as `, most in 'ca' and 'thal', which Hungary mostly leaves blank`."""
    culprits = [column for column in leading_columns(terms.result) if column.unexplained][:3]
    if not culprits:
        return ""
    text = f", most in {listing(terms.column(column.name) for column in culprits)}"
    for name, way in ((terms.b, 1), (terms.a, -1)):
        if all(way * (column.missing_b - column.missing_a) > _MOSTLY for column in culprits):
            return f"{text}, which {name} mostly leaves blank"
    return text
