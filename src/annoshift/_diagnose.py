"""The one function that users call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from numbers import Integral
from typing import Any

from threadpoolctl import ThreadpoolController

from annoshift.compare import Options, compare
from annoshift.domain import Dataset, LabelKind
from annoshift.errors import InputError
from annoshift.models.stack import pooled
from annoshift.read.load import load
from annoshift.result import Comparisons, Diagnosis
from annoshift.rules import Rules, bonferroni

Names = str | Sequence[str] | None


def diagnose(
    a: Any,
    b: Any = None,
    *,
    label: str | None = None,
    domain: str | None = None,
    reference: str | None = None,
    group: str | None = None,
    id: str | None = None,
    paired: bool = False,
    features: Names = None,
    ignore: Names = None,
    score: str | None = None,
    case_mix: Names = None,
    cut: float | str | None = None,
    positive: Any = None,
    order: Names = None,
    label_kind: LabelKind | None = None,
    label_b: str | None = None,
    cut_b: float | str | None = None,
    missing: Names | Mapping[str, Any] = None,
    names: Names = None,
    columns: Names = None,
    labels: Any = None,
    labels_b: Any = None,
    sheet: str | None = None,
    sheet_b: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    harmonise: bool = True,
    rules: Rules | None = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> Diagnosis | Comparisons:
    """Say whether two domains differ in grading, case mix or acquisition, and by how much.

    `a` and `b` are DataFrames, paths or `Domain`s, and `a` is the reference. Or `a` is one table whose
    `domain` column names two or more domains, or a mapping from names to domains. More than two domains
    give `Comparisons`: each against `reference`, or without one against the others pooled.

    The other arguments are those of `annoshift diagnose`, which docs/reference.md describes. `rules` holds
    the verdict's thresholds, and `progress` is called with a few words as each step starts.

    Raises `InputError` where the input can't be read, or could mean two things.
    """
    reading = {name: value for name, value in locals().items() if name not in _NOT_FOR_READING}
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {2**32 - 1}.")
    if not isinstance(rules, Rules | None):
        raise InputError("`rules` must be an annoshift.Rules, such as Rules(gap_margin=0.1).")
    dataset = load(a, b, **reading)
    options = Options(
        dataset.scale, dataset.case_mix, paired, harmonise, rules or Rules(), int(seed), progress or _silent
    )
    settings = {name: value for name, value in reading.items() if value is not None and value is not False}
    settings |= {"harmonise": harmonise, "seed": options.seed, "rules": asdict(options.rules)}
    # The trees are small: more threads would only wait for each other, and for long on a busy machine.
    with _threads().limit(limits=1, user_api="openmp"):
        if len(dataset.samples) > 2:
            return Comparisons(*_compare_many(dataset, reference, options), dataset.warnings, settings)
        result = compare(dataset.samples[0], dataset.samples[1], options)
    return replace(result, warnings=(*dataset.warnings, *result.warnings), settings=settings)


_NOT_FOR_READING = ("a", "b", "harmonise", "rules", "seed", "progress")


def _compare_many(
    dataset: Dataset, reference: str | None, options: Options
) -> tuple[str | None, dict[str, Diagnosis]]:
    if options.paired and reference is None:
        raise InputError(
            "Paired cases of more than two domains need one to compare with: name it with --reference."
        )
    base = None if reference is None else dataset.samples[0]
    others = [sample for sample in dataset.samples if sample is not base]
    options = replace(options, rules=bonferroni(options.rules, len(others)))
    comparisons = {}
    for sample in others:
        options.progress(f"Comparing {sample.name}")
        against = base or pooled([other for other in others if other is not sample], "the rest")
        comparisons[sample.name] = compare(against, sample, options)
    return None if base is None else base.name, comparisons


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


def _silent(step: str) -> None:
    pass
