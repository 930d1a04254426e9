"""All the evidence, from one set of held-out predictions."""

from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Allowance, Evidence, clearest
from annoshift.core.held_out import HeldOut, InvariantScore
from annoshift.core.rules import Declared, Rules, critical
from annoshift.engine.evidence.inputs import compare_inputs, explained_domain
from annoshift.engine.evidence.labels import compare_labels
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.evidence.score import model_score, user_score
from annoshift.engine.evidence.severity import Movement, compare_severity, movements
from annoshift.engine.evidence.transfer import compare_transfer
from annoshift.engine.gap.allowance import scanner_allowance, site_allowance
from annoshift.engine.gap.bounds import Doubts
from annoshift.engine.gap.classes import class_gaps, exchanged_classes
from annoshift.engine.gap.ordered import erasing_offset, ordered_gap
from annoshift.engine.gap.paired import with_pairs
from annoshift.stats.influence import TINY

PLAINLY_APART = 0.95  # images that are told apart with this AUROC differ by more than case mix


@dataclass(frozen=True, eq=False)
class Gathered:
    """The evidence, and what a search for the columns behind it starts from."""

    evidence: Evidence
    rows: Rows
    explained: Floats | None  # each row's P(B) from severity and case mix alone
    held_out: HeldOut
    score: Floats | None  # the severity score that the gap rests on


def gather(held_out: HeldOut, rules: Rules, declared: Declared | None = None) -> Gathered:
    rows = Rows(held_out.scale, held_out.y, held_out.in_b, held_out.groups, rules, declared, held_out.weights)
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
        # A scanner can throw the score so far that it seems to explain the classifier by itself.
        if held_out.images and explained and inputs.auroc.low >= PLAINLY_APART:
            inputs = replace(inputs, unexplained=True)

    vouched = rows.declared.same_instruments
    evidence = Evidence(compare_labels(rows), inputs, transfer, lacking="few_rows", same_instruments=vouched)
    if score is not None and _can_calibrate(rows):
        differ = inputs is not None and inputs.unexplained
        allowance = site_allowance(rows, held_out.features, score, unexplained=differ)
        evidence = _with_score(evidence, rows, score, held_out, allowance)
    if held_out.pairs is not None:
        evidence = with_pairs(evidence, rows, *held_out.pairs)
    return Gathered(evidence, rows, explained.fitted if explained else None, held_out, score)


def with_invariant(gathered: Gathered, invariant: InvariantScore) -> Gathered:
    """For images that differ, with the gap by a score that ignores scanners, unless that is too weak."""
    rows = gathered.rows
    if gathered.evidence.lacking or gathered.evidence.gap is None:
        return gathered
    allowance = scanner_allowance(rows, invariant)
    evidence = _with_score(gathered.evidence, rows, invariant.score, gathered.held_out, allowance)
    return gathered if evidence.lacking else replace(gathered, evidence=evidence, score=invariant.score)


def _can_calibrate(rows: Rows) -> bool:
    """A gap needs both kinds of label in A, and enough cases of any label in B."""
    return any(rows.enough(cut.support_a) for cut in rows.cuts) and rows.enough(rows.groups.count(rows.in_b))


def _with_score(
    evidence: Evidence, rows: Rows, score: Floats, held_out: HeldOut, allowance: Allowance
) -> Evidence:
    area, rules = rows.auroc(score, rows.in_a), rows.rules
    weak = area is None or area.value < rules.min_auroc or (area - 0.5).z < critical(rules.confidence_level)
    if rows.common_cuts:
        evidence = replace(evidence, lacking="weak_model" if weak else None)
    moves = movements(rows, score)
    doubts = _doubts(evidence, allowance, moves, held_out)
    total = None
    if rows.ordered:
        total, parts = ordered_gap(rows, score, held_out.case_mix, doubts)
    else:
        parts = class_gaps(rows, score, doubts)
    allowance = replace(allowance, blind=doubts.blind)
    evidence = replace(evidence, gap=total or clearest(parts), parts=parts, allowance=allowance)
    if evidence.lacking or area is None:
        return evidence
    by_a = None if rows.ordered else held_out.by_a
    return replace(
        evidence,
        severity=compare_severity(rows, score, area.value, moves, erasing_offset(rows, score, total, parts)),
        exchanged=() if by_a is None else exchanged_classes(rows, np.asarray(by_a, dtype=float)),
        lacking=None if evidence.gap else "few_rows",
    )


def _doubts(evidence: Evidence, allowance: Allowance, moves: list[Movement], held_out: HeldOut) -> Doubts:
    # One scanner moves all of an embedding's dimensions at once, so their typical shift understates it.
    embedding = held_out.features is None or not held_out.features.names
    blind = evidence.lacking is not None or (evidence.unexplained and embedding and not allowance.offset)
    # A score that moved less than the inputs do in any direction is no sign of selection on the label.
    moved = max(abs(move.mean.value) for move in moves)
    weight = 1.0 if blind or not allowance.tau else min(max(2 * moved / allowance.tau - 1, 0.0), 1.0)
    if allowance.offset:  # nor is as much of a move as the scanners could make
        weight = max(1 - critical(moves[0].rules.confidence_level) * allowance.offset / max(moved, TINY), 0.0)
    return Doubts(
        unmoved=all(move.unmoved for move in moves),
        allowance=allowance.size,
        reverse_weight=weight,
        offset=not evidence.same_instruments,
        other_range=any(move.spread_moved or move.apart for move in moves),
        blind=blind,
        scanners=allowance.offset or 0.0,
    )
