"""More than two domains: each against the reference, or against the others pooled."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from annoshift.core.domain import Dataset, Sample
from annoshift.core.evidence import Evidence, Scatter, clearest
from annoshift.core.result import ManyResults, Result
from annoshift.core.rules import bonferroni
from annoshift.engine.fitter import Task
from annoshift.engine.gap.bounds import widened
from annoshift.engine.gap.scatter import scatter_of
from annoshift.engine.verdict.conclude import reconsider
from annoshift.questions.diagnose.rest import NOTE, Rest, compare_each
from annoshift.questions.diagnose.subgroups import compare_with_subgroups
from annoshift.util.errors import InputError


def compare_many(dataset: Dataset, task: Task) -> ManyResults:
    settings = task.settings
    if settings.paired and settings.reference is None:
        raise InputError(
            "Paired cases of more than two domains need one to compare with: name it with --reference."
        )
    base = None if settings.reference is None else dataset.samples[0]
    others = [sample for sample in dataset.samples if sample is not base]
    rest = None if base else Rest(others, settings.seed)
    task = replace(task, settings=replace(settings, rules=bonferroni(settings.rules, len(others))))
    results = compare_each(_compare, dataset.samples, rest, task, "Comparing the domains")
    comparisons = {sample.name: result for sample, result in zip(others, results, strict=True)}
    warnings = (NOTE,) if rest and rest.sampled.any() else ()
    return with_scatter(ManyResults(base.name if base else None, comparisons, warnings))


def with_scatter(result: ManyResults) -> ManyResults:
    """Widen each domain's bounds to allow for how much the domains scatter, in all and at each part."""
    evidence = {name: (one.harmonised or one).evidence for name, one in result.comparisons.items()}
    usable = {name: own for name, own in evidence.items() if own.allowance and not own.allowance.blind}
    measure = partial(scatter_of, has_reference=result.reference is not None)
    total = measure({name: own.gap for name, own in usable.items()})
    if total is None:
        return result
    parts = {
        part: measure({name: {p.name: p.gap for p in own.parts}.get(part) for name, own in usable.items()})
        for part in dict.fromkeys(part.name for own in usable.values() for part in own.parts)
    }
    if next(iter(usable.values())).labels.difference is None:  # unordered classes have no total
        classes = (replace(own, part=part) for part, own in parts.items() if own)
        total = max(classes, key=lambda own: own.sd, default=None)
    widen = partial(allowing_for_scatter, total, parts)
    each = {name: reconsider(one, widen) for name, one in result.comparisons.items()}
    return replace(result, comparisons=each, scatter=total)


def allowing_for_scatter(
    total: Scatter | None, of_parts: Mapping[str, Scatter | None], evidence: Evidence
) -> Evidence:
    if total is None or evidence.gap is None or evidence.allowance is None:
        return evidence
    parts = tuple(
        replace(part, gap=widened(part.gap, own.sd))
        if part.gap and (own := of_parts.get(part.name))
        else part
        for part in evidence.parts
    )
    gap = widened(evidence.gap, total.sd) if total.part is None else clearest(parts)
    allowance = replace(evidence.allowance, scatter=total.sd if gap != evidence.gap else 0.0)
    return replace(evidence, gap=gap, parts=parts, allowance=allowance)


def _compare(task: Task, pair: tuple[Sample, Sample]) -> Result:
    result = compare_with_subgroups(*pair, task)
    # Only a reference has graders to turn to, and each pool of the rest is a copy of much of the data.
    return replace(result, fitted=None) if task.settings.reference is None else result
