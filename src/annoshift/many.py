"""More than two domains: each against the reference, or against the others pooled."""

from dataclasses import replace
from functools import partial

from annoshift.compare import Options, compare
from annoshift.domain import Dataset, Sample
from annoshift.errors import InputError
from annoshift.models.stack import pooled
from annoshift.parallel import imap, one_thread
from annoshift.result import Diagnosis
from annoshift.rules import bonferroni


def compare_many(
    dataset: Dataset, reference: str | None, options: Options, scheduler: str | None
) -> tuple[str | None, dict[str, Diagnosis]]:
    """The reference's name, and each other domain's diagnosis."""
    if options.paired and reference is None:
        raise InputError(
            "Paired cases of more than two domains need one to compare with: name it with --reference."
        )
    base = None if reference is None else dataset.samples[0]
    others = [sample for sample in dataset.samples if sample is not base]
    progress = options.progress
    options = replace(options, rules=bonferroni(options.rules, len(others)))
    if others[0].pictures is not None:
        scheduler = None  # the embedding is spread out instead, and its cache is here
    if scheduler is not None:
        options = replace(options, progress=_silent)
    pairs = (
        (base or pooled([o for o in others if o is not sample], "the rest"), sample) for sample in others
    )
    results = imap(partial(_compare, options), pairs, scheduler)
    comparisons = {}
    for sample in others:
        progress(f"Comparing {sample.name}")
        comparisons[sample.name] = next(results)
    return None if base is None else base.name, comparisons


def _compare(options: Options, pair: tuple[Sample, Sample]) -> Diagnosis:
    with one_thread():
        return compare(*pair, options)


def _silent(step: str) -> None:
    pass
