"""What the reports on more than two domains say of them together."""

from collections import defaultdict

from annoshift.core.evidence import Estimate
from annoshift.core.result import ManyResults, Result
from annoshift.questions.diagnose.prose.shortage import Shortage, shortages
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, in_places
from annoshift.report.terms import called, names


def by_status(result: ManyResults) -> dict[str, list[Result]]:
    """The comparisons under `detected`, `not_detected` (a gap that matters is ruled out) and `undecided`."""
    found: dict[str, list[Result]] = defaultdict(list)
    for one in comparisons(result).values():
        found["undecided" if one.undecided else one.annotation.status].append(one)
    return found


def ranked(result: ManyResults) -> list[Result]:
    """Differences in grading first, then other differences. Those with no gap to show come last."""
    return sorted(
        comparisons(result).values(),
        key=lambda one: (one.annotation.status != "detected", one.bounds is None, one.verdict == "no_shift"),
    )


def label_means(result: ManyResults) -> dict[str, Estimate]:
    """Each domain's positive rate or mean label, the reference first; of classes, the commonest's share."""
    each = [Terms(one) for one in comparisons(result).values()]
    labels = [terms.result.evidence.labels for terms in each]
    sides = {terms.b: (own.mean_b, own.b) for terms, own in zip(each, labels, strict=True)}
    if result.reference is not None:
        sides = {each[0].a: (labels[0].mean_a, labels[0].a)} | sides
    return {name: mean or shares[commonest_class(result)] for name, (mean, shares) in sides.items()}


def commonest_class(result: ManyResults) -> str:
    shares = next(iter(result.comparisons.values())).evidence.labels.a
    return max(shares, key=lambda level: shares[level].value)


def called_all(ones: list[Result], most: int = 4) -> str:
    return names((Terms(one).b for one in ones), most)


def ways(found: list[Result]) -> str:
    """Such as `Leiden (higher) and Gouda (lower in places)`."""
    each = (
        f"{called(one.b.name, 30)} ({one.annotation.kind}{' in places' * in_places(one)})" for one in found
    )
    return names(each)


def lacking_cases(unknown: list[Result]) -> str:
    """Which of the undecided domains have too few cases."""
    lacking: dict[str, Shortage] = {}
    for one in unknown:
        for own in shortages(Terms(one)) if one.reason == "few_rows" else ():
            lacking.setdefault(own.domain, own)
    if not lacking:
        return ""
    first, least = next(iter(lacking.values())), unknown[0].rules.min_class_rows
    more = f", and {len(lacking) - 1:,} more {'has' if len(lacking) == 2 else 'have'} too few"
    return f"{first.domain} has {first.has}, where it takes {least}{more * (len(lacking) > 1)}."


def other_causes(result: ManyResults) -> str:
    each = comparisons(result).values()
    causes = {
        "a different case mix": [one for one in each if "prevalence" in _verdicts(one)],
        "other patients or other instruments": [one for one in each if "acquisition" in _verdicts(one)],
    }
    other = [f"{cause} in {called_all(own, 3)}" for cause, own in causes.items() if own]
    return f"The evidence points to {', and to '.join(other)}." if other else ""


def _verdicts(result: Result) -> str:
    return " ".join(one.verdict for one in (result, result.harmonised) if one)
