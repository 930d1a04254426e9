"""More than two domains: each against the reference, or against the others pooled."""

from contextlib import closing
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
    pairs = ((base or pooled([o for o in others if o is not one], "the rest"), one) for one in others)
    comparisons = {}
    with closing(imap(partial(_compare, options, base is not None), pairs, scheduler)) as results:
        for sample in others:
            progress(f"Comparing {sample.name}")
            comparisons[sample.name] = next(results)
    return None if base is None else base.name, comparisons


def _compare(options: Options, has_reference: bool, pair: tuple[Sample, Sample]) -> Diagnosis:
    with one_thread():
        result = compare(*pair, options)
    # Only a reference has graders to turn to, and each pool of the rest is a copy of nearly all the data.
    return result if has_reference else replace(result, fitted=None)


def _silent(step: str) -> None:
    pass
