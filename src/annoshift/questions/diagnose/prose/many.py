"""The answer for more than two domains."""

from collections import defaultdict

from annoshift.core.evidence import Estimate
from annoshift.core.result import ManyResults, Result
from annoshift.questions.diagnose.prose.advice import next_step_of_many
from annoshift.questions.diagnose.prose.shortage import Shortage, shortages
from annoshift.questions.diagnose.prose.side_by_side import ranges
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, in_places
from annoshift.report.terms import called, names
from annoshift.util.words import listing


def answer_of_many(result: ManyResults) -> list[str]:
    each, status = comparisons(result), by_status(result)
    first = Terms(next(iter(each.values())))
    against = first.a if result.reference is not None else "the others pooled"
    found, unknown, total = status["detected"], status["undecided"], len(each)
    if found:
        who = "The labels show" if all(one.measured for one in found) else "The model suggests"
        lines = [f"{who} annotation shift in {len(found)} of {total} domains, against {against}: "]
        lines[0] += f"{ways(found)}."
    elif all(one.verdict == "no_shift" for one in each.values()):
        lines = [f"Consistent with no shift in any of {total} domains, against {against}."]
    elif len(unknown) == total:
        lines = [f"These data can't tell whether any of {total} domains grades differently from {against}."]
    else:
        doubt = f", but it stays open for {len(unknown)}" if unknown else ""
        lines = [f"No annotation shift is shown in the {total} domains against {against}{doubt}."]
    if alike := status["not_detected"]:
        lines.append(f"Any labelling gap is {first.small} for {called_all(alike)}; the table has its bounds.")
    lines += filter(None, [left_open(unknown, total)])
    if other := other_causes(result):
        lines.append(
            other + " If all measure alike, say so with --same-instruments." * _inputs_differ(result)
        )
    lines.append(f"The ranges are {ranges(each.values())}, widened to allow for {total} comparisons.")
    if result.scatter and result.scatter.sd:
        lines[-1] += " The gaps scatter more than chance explains, and the bounds allow for that."
    if reread := [f"{called(name, 30)} ({one.reread.outcome})" for name, one in each.items() if one.reread]:
        lines[-1] += f" There are re-reads for {listing(reread, 4, quoted=False)}."
    return [*lines, f"Next: {next_step_of_many(result)}."]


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


def left_open(unknown: list[Result], total: int) -> str:
    """Which domains are undecided, unless all are, and which of them lack cases."""
    lacking: dict[str, Shortage] = {}
    for one in unknown:
        for own in shortages(Terms(one)) if one.reason == "few_rows" else ():
            lacking.setdefault(own.domain, own)
    said = [f"These data can't tell for {called_all(unknown)}."] * (0 < len(unknown) < total)
    if lacking:
        first = next(iter(lacking.values()))
        more = f", and {len(lacking) - 1:,} more {'has' if len(lacking) == 2 else 'have'} too few"
        least = unknown[0].rules.min_class_rows
        said.append(f"{first.domain} has {first.has}, where it takes {least}{more * (len(lacking) > 1)}.")
    return " ".join(said)


def other_causes(result: ManyResults) -> str:
    each = comparisons(result).values()
    causes = {
        "a different case mix": [one for one in each if "prevalence" in _verdicts(one)],
        "other patients or other instruments": [one for one in each if "acquisition" in _verdicts(one)],
    }
    other = [f"{cause} in {called_all(own, 3)}" for cause, own in causes.items() if own]
    return f"The evidence points to {', and to '.join(other)}." if other else ""


def _inputs_differ(result: ManyResults) -> bool:
    return any("acquisition" in _verdicts(one) for one in result.comparisons.values())


def _verdicts(result: Result) -> str:
    return " ".join(one.verdict for one in (result, result.harmonised) if one)
