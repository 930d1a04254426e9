"""A diagnosis and the ledger of re-reads, to the diagnosis that stands after them."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from annoshift.core.arrays import Bools
from annoshift.core.evidence import Estimate, Evidence
from annoshift.core.rereaders import FIRST_BATCH, NextBatch, Rereader, Ungradable
from annoshift.core.result import Reread, Result
from annoshift.engine.evidence.rows import Rows
from annoshift.engine.evidence.subgroups import most_apart
from annoshift.engine.verdict.conclude import reconsider, with_rereads
from annoshift.questions.reread.cases import Cases
from annoshift.questions.reread.equating.conclude import with_gaps
from annoshift.questions.reread.equating.measure import Gaps, next_batch
from annoshift.questions.reread.ledger import Answers, Ledger, graded
from annoshift.questions.reread.readers import compare_readers
from annoshift.questions.reread.reading import LEAST_OF_READER, Reading


def settle(result: Result, ledger: Ledger, *, same_reader: bool) -> tuple[Result, list[str]]:
    """The diagnosis with its re-reads, also within any subgroups, and what to warn of."""
    sites, notes = (Cases(result, of_b=False), Cases(result)), list[str]()
    ledger, rows = ledger.of(result.a.name, result.b.name), sites[1].rows
    if same_reader and _is_off(Reading(rows, [(sites[0], sites[0].survey)], ledger, ledger.readers)):
        same_reader = False
        notes.append(
            f"The control cases show that the reader doesn't grade as {result.a.name} does, so they are used "
            "in spite of --same-reader."
        )
    in_subgroups = False
    if (by := result.by) and by.asked:
        each = {name: _settled(one, sites, name, ledger, same_reader, []) for name, one in by.each.items()}
        by = replace(
            by, each=each, apart=most_apart({n: _last_word(one) for n, one in each.items()}, rows.rules)
        )
        varies = bool(by.apart and by.detected)
        in_subgroups = varies and all(each[name].measured for name in by.apart or ())
        result = reconsider(result, lambda evidence: replace(evidence, in_subgroups=varies))
        result = replace(result, by=by, harmonised=result.harmonised and replace(result.harmonised, by=by))
    return _settled(result, sites, None, ledger, same_reader, notes, in_subgroups), notes


def _is_off(controls: Reading) -> bool:
    if not controls.enough:
        return False
    total, parts = controls.gaps()
    return any(gap and gap.found for gap in (total, *(part.gap for part in parts)))


def _last_word(result: Result) -> Evidence:
    evidence, reread = result.final.evidence, result.reread
    if reread and result.measured:
        return replace(evidence, gap=reread.direct, parts=reread.parts, lacking=None)
    return evidence


def _settled(
    result: Result,
    sites: tuple[Cases, Cases],
    subgroup: str | None,
    ledger: Ledger,
    same_reader: bool,
    notes: list[str],
    in_subgroups: bool = False,
) -> Result:
    if result.harmonised:
        after = _settled(result.harmonised, sites, subgroup, ledger, same_reader, notes, in_subgroups)
        return replace(result, harmonised=after, annotation=after.annotation, reread=after.reread)
    a, b = (
        (cases, cases.survey * (subgroup is None or cases.sample.subgroups == subgroup)) for cases in sites
    )
    rows = sites[1].rows if subgroup is None else _within(result, sites[1].rows, np.r_[a[1], b[1]] > 0)
    of_a, of_b = (Reading(rows, [side], ledger, ledger.readers) for side in (a, b))
    both = of_b if same_reader else Reading(rows, [a, b], ledger, ledger.readers)
    answers = [
        {r: by for r, by in ledger.answers(c.sample.name).items() if survey[r]} for c, survey in (a, b)
    ]
    controls, cases = ([row for row, by in own.items() if graded(by.values())] for own in answers)
    left = [
        int(np.count_nonzero(survey)) - len(own) for (_, survey), own in zip((a, b), answers, strict=True)
    ]
    left, offset = left[same_reader:], of_a.estimate(graded=True)
    reread = Reread(
        outcome="open",
        cases=len(cases),
        patients=len(np.unique(sites[1].patients[cases])),
        controls=len(controls),
        weighted=any(batch.strata for batch in ledger.batches),
        verdict_before=result.verdict,
        before=result.annotation,
        ledger=ledger,
        vouched=same_reader,
        against_reader=of_b.estimate(),
        reader_offset=offset and Estimate(-offset.value, -offset.high, -offset.low),
        disagreement=of_b.disagreement(),
        control_disagreement=of_a.disagreement(),
        ungradable=_ungradable(of_b, answers[1], both.estimate(graded=True)),
        next=NextBatch(min(FIRST_BATCH, sum(left)), None) if sum(left) else None,
    )
    if len(ledger.readers) > 1:
        each = {name: Reading(rows, both.sites, ledger, [name]) for name in ledger.readers}
        reread = replace(reread, readers=compare_readers(*b, ledger, _each_reader(each, answers[1])))
        notes += [
            f"{name or 'The reader with no name'} has read under {LEAST_OF_READER} cases of one of the "
            "sites, so those answers aren't used for the gap."
            for name in ledger.readers
            if both.enough and name not in both.sizes and any(name in by for by in answers[1].values())
        ]
    if not both.enough:
        return replace(result, reread=reread)
    found, plain = both.gaps(both.looks), both.gaps(both.looks, graded=True)
    exchanged, opposed = _exchanges(found, of_b, None if same_reader else of_a)
    looks, labels = len(both.looks.information), [rows.shares(side) for side in (rows.in_a, rows.in_b)]
    reread = replace(reread, exchanged=exchanged, opposed=opposed, in_subgroups=in_subgroups, looks=looks)
    reread = with_gaps(reread, rows, labels, result.evidence, found, plain)
    further = None if reread.settled else next_batch(rows, both.measures, both.looks, both.read(ledger), left)
    return with_rereads(result, replace(reread, next=further))


def _within(subgroup: Result, rows: Rows, chosen: Bools) -> Rows:
    taken = rows.y[chosen], rows.in_b[chosen], rows.groups.codes[chosen]
    return Rows(rows.scale, *taken, subgroup.rules, rows.declared, rows.groups.weights_of(chosen))


def _each_reader(each: dict[str, Reading], answers: Answers) -> tuple[Rereader, ...]:
    return tuple(
        Rereader(
            name,
            sum(name in by and bool(graded([by[name]])) for by in answers.values()),
            own.estimate(looked=True) if own.rows.ordered else None,
        )
        for name, own in each.items()
    )


def _ungradable(of_b: Reading, answers: Answers, without: Estimate | None) -> Ungradable | None:
    lacking = [
        Counter(one.reason for one in by.values()) for by in answers.values() if not graded(by.values())
    ]
    if not lacking or not (found := of_b.ledger.sample(*of_b.sites[0], None)):
        return None
    reasons = Counter(own.most_common(1)[0][0] for own in lacking)
    ranked = dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0])))
    return Ungradable(len(lacking), min(found[0].value(np.isnan(found[1])), 1.0), ranked, without)


def _exchanges(found: Gaps, of_b: Reading, of_a: Reading | None) -> tuple[tuple[tuple[str, str], ...], bool]:
    """The classes that B exchanges and A doesn't, and whether B's labels run the other way."""
    if of_b.rows.ordered:
        follows_a = of_a is None or (of_a.tallies[0].label or of_a.tallies[0].splits[0]).covariance.z > 2
        return (), of_b.opposed() and follows_a
    flows, ways = list(of_b.flows()), {part.name: part.gap and part.gap.found for part in found[1]}
    if of_a is not None:
        own = {flow[:2] for flow in of_a.flows()}
        shown = [f for f in flows if f[2] or ways[f[0]] == "lower" or ways[f[1]] == "higher"]
        flows = [flow for flow in shown if flow[:2] not in own]
    return tuple(flow[:2] for flow in flows), any(flow[2] for flow in flows)
