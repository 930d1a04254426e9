"""What the reports on more than two domains say of them together."""

from collections import defaultdict

from annoshift.core.evidence import Estimate
from annoshift.core.result import ManyResults, Result
from annoshift.questions.diagnose.prose.advice import next_step_of_many
from annoshift.questions.diagnose.prose.certainty import SUGGESTED
from annoshift.questions.diagnose.prose.shortage import Shortage, shortages
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, in_places
from annoshift.report.model import Brief
from annoshift.report.terms import called, joined, names, raised
from annoshift.util.words import short

_LONGEST_NAME = 30  # the title above has more of it


def brief(result: ManyResults) -> Brief:
    each, status = list(comparisons(result).values()), by_status(result)
    first, found, unknown, alike = (
        Terms(each[0]),
        *(status[k] for k in ("detected", "undecided", "not_detected")),
    )
    against, modelled = short(first.a, _LONGEST_NAME), any(one.annotation.basis == "model" for one in found)
    reread = [one for one in each if one.reread]
    differs = f"grading differs from that of {against} for"
    if found:
        what = f"{'the model suggests that ' * modelled}{differs} {len(found)} of {len(each)}: {ways(found)}."
    elif unknown:
        which = f"any of the {len(each)}" if len(unknown) == len(each) else called_all(unknown, 3)
        what = f"these data can't tell whether {differs} {which}."
    else:
        what = f"a difference in grading that matters is ruled out for all {len(each)}, against {against}."
    certainty = joined(
        SUGGESTED * modelled,
        "Measured directly, on the same cases." * all(one.evidence.paired for one in each),
        "Not sure: a gap that matters isn't ruled out for any." * (len(unknown) == len(each)),
        f"Any gap is {first.small} for {called_all(alike, 3)}." * bool(alike),
        f"These data can't tell for {called_all(unknown)}." * bool(found and unknown),
        lacking_cases(unknown),
        f"There are re-reads for {called_all(reread)}." * bool(reread),
    )
    return Brief(
        what=joined(raised(what), other_causes(result) * (not found)),
        size=joined(_range_of_labels(result), _largest_gap(found or each)) or "No size can be given.",
        certainty=certainty,
        action=f"{raised(next_step_of_many(result))}.",
    )


def _range_of_labels(result: ManyResults) -> str:
    means = label_means(result)
    terms = Terms(next(iter(result.comparisons.values())))
    if not terms.scale.ordered:
        return ""
    order = sorted(means, key=lambda name: means[name].value)
    ends = [f"{terms.mean(means[name])} ({short(name, _LONGEST_NAME)})" for name in (order[0], order[-1])]
    return f"{raised(terms.average)} runs from {ends[0]} to {ends[1]}."


def _largest_gap(ones: list[Result]) -> str:
    """The surest of the gaps that are shown, or else the widest that isn't ruled out."""
    known = [(one, one.bounds) for one in ones if one.bounds]
    if not known:
        return ""
    if ones[0].annotation.status == "detected":
        one, bounds = max(known, key=lambda both: max(both[1].low, -both[1].high))
        lead = f"The {'clearest ' * (len(ones) > 1)}gap"
    else:
        one, bounds = max(known, key=lambda both: max(-both[1].low, both[1].high))
        lead = "The gap that may reach furthest"
    terms = Terms(one)
    size = f"{terms.span(*bounds)} in {terms.measure} ({terms.range})"
    return f"{lead} is that of {short(terms.b, _LONGEST_NAME)}: {size}."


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
