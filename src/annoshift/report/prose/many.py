"""The answer for more than two domains."""

from collections import defaultdict

from annoshift.core.result import ManyResults, Result
from annoshift.report.prose.advice import next_step_of_many
from annoshift.report.prose.terms import called, confidence, in_places, names
from annoshift.util.words import listing


def answer_of_many(result: ManyResults) -> list[str]:
    against = called(result.reference) if result.reference is not None else "the others pooled"
    by_status: dict[str, list[str]] = defaultdict(list)
    for name, one in result.comparisons.items():
        by_status["undecided" if one.undecided else one.annotation.status].append(name)
    found, unknown, total = by_status["detected"], by_status["undecided"], len(result.comparisons)
    if found:
        ways = (f"{called(name, 30)} ({_way(result.comparisons[name])})" for name in found)
        lines = [f"Consistent with annotation shift in {len(found)} of {total} domains, against {against}: "]
        lines[0] += f"{listing(ways, 4, quoted=False)}."
    elif all(one.verdict == "no_shift" for one in result.comparisons.values()):
        lines = [f"Consistent with no shift in any of {total} domains, against {against}."]
    elif len(unknown) == total:
        lines = [f"These data can't tell whether any of {total} domains grades differently from {against}."]
    else:
        doubt = f", but it stays open for {len(unknown)}" if unknown else ""
        lines = [f"No annotation shift is shown in the {total} domains against {against}{doubt}."]
    if alike := by_status["not_detected"]:
        lines.append(f"Any labelling gap is small for {names(map(called, alike))}; the table has its bounds.")
    if unknown and len(unknown) < total:
        lines.append(f"These data can't tell for {names(map(called, unknown))}.")
    causes = {
        "a different case mix": [
            n for n, one in result.comparisons.items() if "prevalence" in _verdicts(one)
        ],
        "other patients or other instruments": [
            n for n, one in result.comparisons.items() if "acquisition" in _verdicts(one)
        ],
    }
    if other := [f"{cause} in {names(map(called, own), 3)}" for cause, own in causes.items() if own]:
        lines.append(f"The evidence points to {', and to '.join(other)}.")
        if causes["other patients or other instruments"]:
            lines[-1] += " If all measure alike, say so with --same-instruments."
    level = confidence(next(iter(result.comparisons.values())).confidence_level)
    lines.append(f"Each interval is at {level}, to allow for {total} comparisons.")
    if result.scatter and result.scatter.sd:
        lines[-1] += " The gaps scatter more than chance explains, and the bounds allow for that."
    each = result.comparisons.items()
    if reread := [f"{called(name, 30)} ({one.reread.outcome})" for name, one in each if one.reread]:
        lines[-1] += f" There are re-reads for {listing(reread, 4, quoted=False)}."
    return [*lines, f"Next: {next_step_of_many(result)}."]


def _way(result: Result) -> str:
    return f"{result.annotation.kind}{' in places' if in_places(result) else ''}"


def _verdicts(result: Result) -> str:
    return " ".join(one.verdict for one in (result, result.harmonised) if one)
