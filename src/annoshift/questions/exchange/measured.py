"""Both sites' totals of re-reads, to the measured gap. The equating is that of `diagnose --reread`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from annoshift.core.evidence import Estimate, clearest
from annoshift.core.rereaders import Ungradable
from annoshift.core.result import Reread, Result
from annoshift.engine.verdict.conclude import with_rereads
from annoshift.questions.exchange.compare import Comparison
from annoshift.questions.exchange.estimates import Tallied, influences, square
from annoshift.questions.exchange.records import Estimates, Label, Rereads
from annoshift.questions.reread.equating.conclude import with_gaps
from annoshift.questions.reread.equating.measure import Measure, gaps, information, measures, next_batch
from annoshift.questions.reread.equating.tally import Means, Tally
from annoshift.stats.influence import Stat, combine
from annoshift.stats.sequential import Looks

_SIZE = 100  # of each part of an influence: as many as there may be estimates, and patients enough


def settled(result: Result, comparison: Comparison, a: Rereads, b: Rereads) -> Result:
    """The diagnosis, decided again with the re-reads."""
    counts, label, sides = comparison.counts, comparison.model.label, (comparison.a, comparison.b)
    tallies, read = [_tally(own, label) for own in (a, b)], [a.read[-1], b.read[-1]]
    each, looks = (
        [_allowing(b.ungradable, own, counts) for own in measures(counts, tallies)],
        _looks(a, b, counts),
    )
    offset = _against_reader(counts, tallies[0])
    follows_a, follows_b = ((own.label or own.splits[0]).covariance.z for own in tallies)
    lacking = round(b.ungradable * read[1])
    reread = Reread(
        outcome="open",
        cases=read[1] - lacking,
        patients=min(b.patients, read[1] - lacking),
        controls=read[0] - round(a.ungradable * read[0]),
        weighted=a.weighted or b.weighted,
        verdict_before=result.verdict,
        before=result.annotation,
        ledger=None,
        against_reader=_against_reader(counts, tallies[1]),
        reader_offset=Estimate(-offset.value, -offset.high, -offset.low),
        opposed=counts.ordered and follows_a > 2 and follows_b < -counts.rules.slope_z,
        ungradable=Ungradable(lacking, b.ungradable, {}, None) if b.ungradable else None,
        looks=len(looks.information),
    )
    found, plain = (gaps(counts, each, tallies, looks, graded=graded) for graded in (False, True))
    reread = with_gaps(reread, counts, [side.shares() for side in sides], result.evidence, found, plain)
    left = [max(side.totals.rows - done, 0) for side, done in zip(sides, read, strict=True)]
    further = None if reread.settled else next_batch(counts, each, looks, read, left)
    return with_rereads(result, replace(reread, next=further))


def _stats(estimates: Estimates) -> list[Stat]:
    parts = np.hstack([influences(square(own), _SIZE) for own in (estimates.of_draw, estimates.of_site)])
    return [Stat(value, row) for value, row in zip(estimates.values, parts, strict=True)]


def _tally(totals: Rereads, label: Label) -> Tally:
    """Of the cases that got a grade."""
    nothing, stats, splits = Stat(0.0, np.zeros(2 * _SIZE)), _stats(totals.splits), []
    for site, moved_in, moved_out in zip(stats[::3], stats[1::3], stats[2::3], strict=True):
        reader = site + moved_in - moved_out
        splits.append(
            Means(site, reader, (reader - site).value, site - moved_out - site * reader, None, nothing)
        )
    whole = confusion = None
    if totals.continuous:
        site, reader, covariance, ours, theirs = _stats(totals.continuous)
        whole = Means(site, reader, (reader - site).value, covariance, (ours, theirs), nothing)
    elif label.kind == "grades":
        site, reader, covariance = (
            combine([getattr(own, name) for own in splits], np.diff(label.values))
            for name in ("site", "reader", "covariance")
        )
        lowest = label.values[0]
        whole = Means(site + lowest, reader + lowest, (reader - site).value, covariance, None, nothing)
    elif totals.confusion:
        confusion = np.array(totals.confusion)
        confusion += np.diag([own.site.value for own in splits] - confusion.sum(axis=1))
    fixed = Stat(0.0, np.repeat([0.0, 1.0], _SIZE))
    return Tally(totals.patients, totals.population, nothing + 1.0, fixed, tuple(splits), whole, confusion)


def _allowing(ungradable: float, measure: Measure, counts: Tallied) -> Measure:
    """A summary doesn't say which labels the ungradable cases have, so their gap may be anything."""
    least, most = (0.0, 1.0) if measure.cut else counts.label_range
    nothing, reach = measure.share * 0.0, ungradable * (most - least)
    return replace(measure, share=nothing + (1 - ungradable), lost=(nothing - reach, nothing + reach))


def _looks(a: Rereads, b: Rereads, counts: Tallied) -> Looks:
    """The sites' first batches are taken for one look, their second for the next, and so on."""
    batches = range(max(len(a.read), len(b.read)))
    read = [[own.read[min(k, len(own.read) - 1)] for own in (a, b)] for k in batches]
    seen = [information(own) for own in read[:-1] if counts.enough(min(own))]
    done = sum(read[-1])
    return Looks((*seen, information(read[-1])), done / (done + a.unanswered + b.unanswered))


def _against_reader(counts: Tallied, tally: Tally) -> Estimate:
    total, parts = gaps(counts, measures(counts, [tally]), [tally], None, graded=True)
    gap = total or clearest(parts)
    assert gap is not None
    return Estimate(gap.forward, gap.low, gap.high)
