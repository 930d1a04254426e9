"""All the evidence, from one set of held-out predictions."""

from dataclasses import dataclass, replace

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Allowance, Evidence
from annoshift.core.held_out import HeldOut, InvariantScore
from annoshift.core.rules import Declared, Rules
from annoshift.engine.evidence.agreement import links
from annoshift.engine.evidence.inputs import compare_inputs, explained_domain
from annoshift.engine.evidence.labels import compare_labels
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.evidence.score import model_score, user_score
from annoshift.engine.evidence.severity import curves, spreads
from annoshift.engine.evidence.transfer import compare_transfer
from annoshift.engine.gap.allowance import scanner_allowance, site_allowance, typical_shift
from annoshift.engine.gap.classes import class_ends, lookalikes
from annoshift.engine.gap.ordered import erasing_offset, ordered_ends
from annoshift.engine.gap.paired import with_pairs
from annoshift.engine.summary import Summary, can_calibrate, weigh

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

    labels = compare_labels(rows, rows.shares(rows.in_a), rows.shares(rows.in_b))
    vouched, features = rows.declared.same_instruments, held_out.features
    evidence = Evidence(labels, inputs, transfer, lacking="few_rows", same_instruments=vouched)
    if score is not None and can_calibrate(rows, rows.groups.count(rows.in_b)):
        tau = typical_shift(rows, features, score) if features else 0.0
        differ = bool((inputs and inputs.unexplained) or (features and features.corrected))
        allowance = site_allowance(tau, rules, differ=differ)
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


def _with_score(
    evidence: Evidence, rows: Rows, score: Floats, held_out: HeldOut, allowance: Allowance
) -> Evidence:
    total, parts = (
        ordered_ends(rows, score, held_out.case_mix) if rows.ordered else (None, class_ends(rows, score))
    )
    summary = Summary(
        counts=rows,
        auroc=rows.auroc(score, rows.in_a),
        scores=spreads(rows, score),
        allowance=allowance,
        embedding=held_out.features is None or not held_out.features.names,
        total=total,
        parts=parts,
        links=links(rows, score),
        lookalikes=() if rows.ordered or held_out.by_a is None else lookalikes(rows, held_out.by_a),
    )
    evidence = weigh(replace(evidence, severity=None), summary)
    if evidence.severity is None:
        return evidence
    curve_a, curve_b = curves(rows, score) if rows.ordered else ((), ())
    offset = erasing_offset(rows, score, evidence)
    severity = replace(evidence.severity, erasing_offset=offset, curve_a=curve_a, curve_b=curve_b)
    return replace(evidence, severity=severity)
