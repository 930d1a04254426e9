"""Several comparisons of the same two domains, side by side: one for each subgroup, or for each finding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from annoshift.core.result import Result
from annoshift.questions.diagnose.prose.tables import explained_outcome, ranges
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.report.model import Table
from annoshift.util.words import among, listing, quote, short


def table(title: str, of: str, each: Mapping[str, Result]) -> Table:
    rows: list[tuple[str, ...]] = []
    for name, one in each.items():
        terms, labels = Terms(one), one.evidence.labels
        means = terms.mean(labels.mean_a), terms.mean(labels.mean_b)
        sizes = f"{one.a.rows:,} and {one.b.rows:,}"
        rows.append((short(among(name, each), 40), sizes, *means, gap(one), explained_outcome(one)))
    head = (of, "rows", short(terms.a, 20), short(terms.b, 20), "gap", "consistent with")
    note = (
        "Under each domain is its share of positives, or its mean label. The gap is the labels of "
        f"{terms.b}, minus those that {terms.a} would give to the same cases. The ranges are "
        f"{ranges(each.values())}, widened for their number."
    )
    return Table(title, head, rows, note, page_only=(1,))


def gap(result: Result) -> str:
    terms = Terms(result)
    if result.bounds is None:
        return "can't be told"
    return terms.span(*result.bounds) + f" in {terms.measure}" * (not terms.scale.ordered)


def gaps(each: Mapping[str, Result], chosen: Iterable[str], most: int = 4) -> str:
    """Such as `+8 to +15 points for 'F' and -19 to -11 points for 'M'`."""
    return listing(
        (f"{gap(each[name])} for {quote(among(name, each))}" for name in chosen), most, quoted=False
    )


def ranked(each: Mapping[str, Result]) -> list[str]:
    """Differences in grading first, the clearest first; then those that stay open."""

    def need(name: str) -> tuple[bool, bool, float]:
        one = each[name]
        clear = max(one.bounds.low, -one.bounds.high) if one.bounds else -1.0
        return one.annotation.status != "detected", not one.undecided, -clear

    return sorted(each, key=need)
