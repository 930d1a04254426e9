"""The evidence as small titled tables of text, which the terminal and the page both show."""

from __future__ import annotations

import math
from collections.abc import Iterable

from annoshift.core.evidence import Estimate, Gap
from annoshift.core.result import Column, ManyResults, Result
from annoshift.core.scale import BINARY
from annoshift.questions.diagnose.prose.certainty import allowed_for
from annoshift.questions.diagnose.prose.differences import leading_columns
from annoshift.questions.diagnose.prose.shortage import shortages
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, outcome
from annoshift.report.model import Table
from annoshift.report.terms import fixed, percent, share_with_interval, span, with_interval
from annoshift.util.words import short

AUROC = (
    "AUROC is how often a model ranks two cases that differ in the right order: 0.5 is chance, 1 is perfect."
)
_MOST_IN_CONFUSION = 12
_WHY = {  # a comparison is inconclusive
    "few_rows": "too few cases",
    "weak_model": "labels hard to predict",
    "labels_or_inputs_noisier": "noisier labels or inputs",
    "too_wide": "interval too wide",
    "shares_unexplained": "grading or case mix",
    "gap_without_shares": "grading or an offset",
    "gap_with_spread": "another range of severity",
}


def from_case_mix(result: Result) -> tuple[float, float] | None:
    """What the labelling gap leaves of the label difference."""
    whole, bounds = result.evidence.labels.difference, result.bounds
    return None if whole is None or bounds is None else (whole.value - bounds.high, whole.value - bounds.low)


def split(terms: Terms) -> Table | None:
    """The label difference, as grading plus case mix."""
    bounds, evidence = terms.result.bounds, terms.result.evidence
    difference = evidence.labels.difference
    if difference is None:
        return None
    whole = f"{terms.amount(difference.value)} {terms.unit}"
    note = f"{terms.b} minus {terms.a}. "
    if (rest := from_case_mix(terms.result)) is None or bounds is None:
        grading = mix = "can't be told"
        note += "These data can't divide the difference between its causes."
    elif evidence.paired:
        grading, mix = terms.span(*bounds), "none: the cases are the same"
        note += f"The range is a {terms.interval}."
    else:
        grading = terms.span(*bounds)
        mix = terms.span(*rest)
        note += (
            f"What comes from grading is the labelling gap: the labels of {terms.b}, minus those that "
            f"{terms.a} would give to the same cases ({terms.range}). The rest is case mix, or chance. "
            f"{allowed_for(terms)}"
        ).rstrip()
    if (
        rest
        and bounds
        and not evidence.paired
        and min(end * difference.value for end in (*bounds, *rest)) < 0
    ):
        note += " Grading and case mix can pull opposite ways, so either may exceed the whole."
    rows: list[tuple[str, ...]] = [("In all", whole), ("From grading", grading), ("From case mix", mix)]
    return Table(f"The difference in {terms.measure}", (), rows, note)


def parts(terms: Terms) -> Table | None:
    if not terms.result.annotation.parts:
        return None
    classes = not terms.scale.ordered
    rows: list[tuple[str, ...]] = [
        (
            terms.part(part),
            span(part.gap.low, part.gap.high, factor=100) if part.gap else "-",
            _reading(terms, part.gap),
        )
        for part in terms.result.annotation.parts
    ]
    what = "in that class" if classes else "above that boundary"
    note = (
        f"The share of its cases that {terms.b} puts {what}, minus the share that {terms.a} would. "
        f"The intervals are widened for their number. {allowed_for(terms) * classes}"
    )
    unit = "class" if classes else "boundary"
    return Table(
        f"The gap {'for' if classes else 'at'} each {unit}",
        (unit, "gap, in points", "reading"),
        rows,
        note.rstrip(),
    )


def _reading(terms: Terms, gap: Gap | None) -> str:
    if gap is None:
        return "too rare to tell"
    if gap.found is None:
        if not gap.narrow:
            return "can't be told"
        lenient = not terms.scale.ordered and terms.result.declared.tolerance is not None
        return terms.small if lenient else "they agree"
    if not terms.scale.ordered:
        return f"{terms.b} says it {'more' if gap.found == 'higher' else 'less'} often"
    return f"{terms.b} grades {gap.found}"


def confusion(terms: Terms) -> Table | None:
    paired, levels = terms.result.evidence.paired, terms.result.scale.levels
    if paired is None:
        return None
    name = terms.scale.agreement[1]
    note = f"{name} is {with_interval(paired.kappa)}, where 1 is full agreement and 0 is chance." * bool(
        paired.kappa
    )
    title = "The same cases, labelled by both"
    if not paired.confusion or len(levels) > _MOST_IN_CONFUSION:
        return Table(title, (), [("Cases", f"{paired.cases:,}")], note)
    rows = [
        (terms.level(level, 20), *(f"{cases:,}" for cases in row))
        for level, row in zip(levels, paired.confusion, strict=True)
    ]
    head = ("", *(terms.level(level, 20) for level in levels))
    return Table(
        title, head, rows, f"Rows are the labels of {terms.a}, and columns those of {terms.b}. {note}"
    )


def inputs(terms: Terms) -> Table:
    found, severity = terms.result.evidence.inputs, terms.result.evidence.severity
    rows: list[tuple[str, ...]] = []
    note = "There are no inputs to compare, so acquisition wasn't checked."
    if found:
        rows += [("Domain classifier: accuracy", share_with_interval(found.accuracy))]
        rows += [("Domain classifier: AUROC", with_interval(found.auroc))]
        note = (
            "The domain classifier is a model that guesses each case's domain from its inputs. An accuracy "
            f"of 50% means that it can't. {AUROC}"
        )
        note += " Here it is a linear one, worked out from the sites' means." * terms.result.summarised
    if found and found.linear_accuracy:
        rows += [("A linear one: accuracy", share_with_interval(found.linear_accuracy))]
    if found and found.excess:
        rows += [("More than severity explains?", "yes" if found.unexplained else "no")]
    if severity:
        log = severity.log_spread
        ratio = Estimate(*(math.exp(min(x, 20)) for x in (log.value, log.low, log.high)))
        rows += [("Severity: shift, in SDs", with_interval(severity.mean_shift, signed=True))]
        rows += [("Severity: ratio of spreads", with_interval(ratio))]
        note += f" Severity is a model's score for each case, here in {terms.b} against {terms.a}."
    return Table(f"Inputs: can {terms.b} be told from {terms.a}?", (), rows, note)


def labels(terms: Terms) -> Table:
    result, found = terms.result, terms.result.evidence.labels
    rows: list[tuple[str, ...]] = [("Rows", f"{result.a.rows:,}", f"{result.b.rows:,}")]
    if terms.grouped:
        rows += [("Patients", f"{result.a.groups:,}", f"{result.b.groups:,}")]
    for level in result.scale.levels:
        name = terms.level(level) if result.scale == BINARY else f"Label {terms.level(level, 30)}"
        rows += [(name, share_with_interval(found.a.get(level)), share_with_interval(found.b.get(level)))]
    if terms.scale.numeric:
        rows += [("Mean", terms.mean(found.mean_a, interval=True), terms.mean(found.mean_b, interval=True))]
    note = f"Ranges are {terms.interval}s."
    return Table("Labels: how often is each given?", ("", terms.a, terms.b), rows, note)


def transfer(terms: Terms) -> Table | None:
    found, a, b = terms.result.evidence.transfer, short(terms.a, 24), short(terms.b, 24)
    if found is None:
        return None
    ways = ((a, a, found.a_to_a), (a, b, found.a_to_b), (b, b, found.b_to_b), (b, a, found.b_to_a))
    cells = [
        {
            "model of": trained,
            "on": tested,
            "accuracy": share_with_interval(way.accuracy),
            "balanced accuracy": share_with_interval(way.balanced_accuracy),
            "AUROC": with_interval(way.auroc),
            terms.scale.agreement[0]: with_interval(way.agreement),
            "net direction": _points(way.net_direction),
            "net, minus at home": _points(way.relative_net_direction),
        }
        for trained, tested, way in ways
        if way is not None
    ]
    if not cells:
        return None
    head = tuple(
        name for name in cells[0] if name in ("model of", "on") or any(row[name] != "-" for row in cells)
    )
    note = "Each domain's model, on cases that it wasn't trained on. "
    note += f"{AUROC} " * ("AUROC" in head)
    if terms.scale.agreement[0] in head:
        note += f"{terms.scale.agreement[1]} is 1 for full agreement, and 0 for chance. "
    if not terms.scale.ordered:
        note += "Unordered classes have no net direction."
    else:
        note += "Net direction is the share that it grades too high minus the share too low, in points."
        note += " At home means on the model's own domain."
    if found.reverses is not None:
        note += (
            " Net direction reverses between the two models, as grading, case mix or an offset can make it."
            if found.reverses
            else " Net direction doesn't reverse between the two models."
        )
    rows = [tuple(row[name] for name in head) for row in cells]
    extra = tuple(at for at, name in enumerate(head) if name in ("balanced accuracy", "net, minus at home"))
    return Table("Transfer: does each domain's model fit the other's labels?", head, rows, note, extra)


def _points(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return with_interval(
        Estimate(100 * estimate.value, 100 * estimate.low, 100 * estimate.high), 0, signed=True
    )


def columns(terms: Terms) -> Table | None:
    """The few that matter, and any that a correction left out."""
    result = terms.result
    if not result.columns:
        return None
    done = result.harmonised and result.harmonised.correction
    shown = leading_columns(result)
    shown += [
        column for column in result.columns if done and column.name in done.dropped and column not in shown
    ]
    rows: list[tuple[str, ...]] = [
        (short(terms.column(column.name), 40), fixed(column.distance, 2), _remarks(terms, column))
        for column in shown
    ]
    note = "A distance of 0 means the same spread of values in both domains, and 1 means no overlap."
    if rest := [column.distance for column in result.columns if column not in shown]:
        note += f" The JSON lists {len(rest)} more, with a distance of at most {fixed(max(rest), 2)}."
    return Table("The columns that differ most", ("column", "distance", "remarks"), rows, note)


def _remarks(terms: Terms, column: Column) -> str:
    missing = (
        f"missing in {percent(column.missing_a)} of {terms.a} and {percent(column.missing_b)} of {terms.b}"
    )
    remarks = {
        "declared as case mix": column.case_mix,
        "differs beyond severity": column.unexplained,
        "predicts the label": column.predicts_label,
        missing: abs(column.missing_a - column.missing_b) >= 0.05,
    }
    return "; ".join(remark for remark, applies in remarks.items() if applies)


def grading_tables(result: Result) -> list[Table]:
    """What the last word on grading rests on."""
    final = Terms(result.final)
    return [table for table in (split(final), parts(final), confusion(final)) if table]


def diagnostic_tables(result: Result) -> list[Table]:
    """The three diagnostics."""
    terms = Terms(result)
    return [table for table in (inputs(terms), labels(terms), transfer(terms)) if table]


def explained_outcome(result: Result) -> str:
    """A verdict in a few words, with the reason if it is inconclusive."""
    final = Terms(result.final)
    why = _WHY.get(final.result.reason or "") if final.result.verdict == "inconclusive" else None
    if why and final.result.reason == "few_rows":
        why = next((one.has for one in shortages(final) if one.domain == final.b), why)
    return (
        f"{outcome(result)}: {why}" if why and final.result.annotation.basis != "reread" else outcome(result)
    )


def overview(result: ManyResults) -> Table:
    """A row for each of many domains."""
    rows: list[tuple[str, ...]] = []
    for name, one in comparisons(result).items():
        terms = Terms(one)
        gap = terms.ends(*one.bounds) if one.bounds else "can't be told"
        if not terms.scale.ordered and one.bounds:
            gap += f" in {terms.measure}"
        rows.append(
            (
                short(name, 40),
                f"{one.b.rows:,}",
                terms.mean(one.evidence.labels.mean_b),
                gap,
                explained_outcome(one),
            )
        )
    head: tuple[str, ...] = (
        "domain",
        "rows",
        terms.measure.removeprefix("the "),
        f"gap, in {terms.unit}",
        "consistent with",
    )
    note = (
        f"The gap is a domain's labels, minus those that {terms.a} would give to the same cases. The ranges "
        f"are {ranges(result.comparisons.values())}, widened for their number"
    )
    note += (
        ", and for gaps that scatter more than chance explains."
        if result.scatter and result.scatter.sd
        else "."
    )
    if not terms.scale.ordered:
        head, rows = head[:2] + head[3:], [row[:2] + row[3:] for row in rows]
    elif result.reference is not None and not one.evidence.paired:
        rows.insert(
            0,
            (
                short(terms.a, 40),
                f"{one.a.rows:,}",
                terms.mean(one.evidence.labels.mean_a),
                "-",
                "(the reference)",
            ),
        )
    return Table(f"Each domain against {terms.a}", head, rows, note)


def ranges(each: Iterable[Result]) -> str:
    """What several gaps' bounds are called."""
    kinds = dict.fromkeys(Terms(one).range + "s" * one.measured for one in each)
    return " or ".join(kinds)
