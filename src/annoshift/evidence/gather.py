"""All the evidence, from one set of held-out predictions."""

from dataclasses import dataclass, replace

import numpy as np

from annoshift.domain import Floats
from annoshift.evidence.classes import class_gaps, exchanged_classes
from annoshift.evidence.findings import Evidence, clearest
from annoshift.evidence.gap import erasing_offset, ordered_gap
from annoshift.evidence.held_out import HeldOut
from annoshift.evidence.inputs import compare_inputs, explained_domain
from annoshift.evidence.labels import compare_labels
from annoshift.evidence.paired import with_pairs
from annoshift.evidence.rows import Rows
from annoshift.evidence.score import model_score, user_score
from annoshift.evidence.severity import compare_severity, movements
from annoshift.evidence.transfer import compare_transfer
from annoshift.rules import Rules, critical


@dataclass(frozen=True, eq=False)
class Gathered:
    """The evidence, and what a search for the columns behind it starts from."""

    evidence: Evidence
    rows: Rows
    explained: Floats | None  # each row's P(B) from severity and case mix alone
    held_out: HeldOut
    score: Floats | None  # the severity score that the gap rests on


def gather(held_out: HeldOut, rules: Rules) -> Gathered:
    rows = Rows(held_out.scale, held_out.y, held_out.in_b, held_out.groups, rules)
    by_a, by_b, domain = (
        None if values is None else np.asarray(values, dtype=float)
        for values in (held_out.by_a, held_out.by_b, held_out.domain)
    )
    transfer = ours = None
    if by_a is not None or by_b is not None:
        transfer = compare_transfer(rows, by_a, by_b, held_out.threshold)
        ours = model_score(rows, by_a, by_b, transfer)
    theirs = None if held_out.scores is None else user_score(rows, held_out.scores)
    score = ours if theirs is None else theirs

    inputs = explained = None
    if domain is not None:
        if score is not None and rows.common_cuts:
            # Our score stays beside the user's: severity that theirs misses is still not acquisition.
            known = [column for column in (ours, theirs, held_out.case_mix) if column is not None]
            explained = explained_domain(rows, np.column_stack(known))
        inputs = compare_inputs(rows, domain, held_out.linear_domain, explained)

    evidence = Evidence(compare_labels(rows), inputs, transfer, lacking="few_rows")
    if score is not None and rows.common_cuts:
        evidence = _with_score(evidence, rows, score, by_a, held_out.case_mix)
    if held_out.pairs is not None:
        evidence = with_pairs(evidence, rows, *held_out.pairs)
    return Gathered(evidence, rows, explained, held_out, score)


def _with_score(
    evidence: Evidence, rows: Rows, score: Floats, by_a: Floats | None, case_mix: Floats | None
) -> Evidence:
    area, rules = rows.auroc(score, rows.in_a), rows.rules
    if area is None or area.value < rules.min_auroc or (area - 0.5).z < critical(rules.confidence_level):
        return replace(evidence, lacking="weak_model")
    moves = movements(rows, score)
    steady = all(move.steady for move in moves)
    if rows.ordered:
        total, parts = ordered_gap(rows, score, case_mix, steady=steady)
        offset = erasing_offset(rows, score, total, parts)
        severity = compare_severity(rows, score, area.value, moves, offset)
        return replace(evidence, severity=severity, gap=total, parts=parts, lacking=None)
    parts = class_gaps(rows, score, steady=steady)
    gap = clearest(parts)
    return replace(
        evidence,
        severity=compare_severity(rows, score, area.value, moves, erasing_offset(rows, score, None, parts)),
        gap=gap,
        parts=parts,
        exchanged=() if by_a is None else exchanged_classes(rows, by_a),
        lacking="few_rows" if gap is None else None,
    )
