"""The one function that users call."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral, Real
from typing import Any

from annoshift._compare.many import compare_many
from annoshift._compare.pair import Options, compare
from annoshift.core.domain import LabelKind
from annoshift.core.result import Comparisons, Diagnosis, Origin
from annoshift.core.rules import Declared, Rules
from annoshift.features.pictures import load
from annoshift.remedy.apply import Extra, items_of, setting_of, without_standard
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread

Names = str | Sequence[str] | None

_OF_THE_METHOD = (
    "harmonise",
    "rules",
    "seed",
    "progress",
    "show_images",
    "scheduler",
    "same_instruments",
    "tolerance",
)
_NOT_FOR_READING = ("a", "b", "reread", "standard", *_OF_THE_METHOD)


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
    reread: Any = None,
    standard: Any = None,
    encoder: Any = None,
    image_size: int | None = None,
    patient_pattern: str | None = None,
    cache: Any = None,
    show_images: bool = False,
    scheduler: str | None = None,
    same_instruments: bool = False,
    tolerance: float | None = None,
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
    the verdict's thresholds, and `progress` is called with a few words as each step starts. `reread` and
    `standard` take a path or a DataFrame, or a list of them; `standard` also takes a column's name.

    Raises `InputError` where the input can't be read, or could mean two things.
    """
    reading = {name: value for name, value in locals().items() if name not in _NOT_FOR_READING}
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {2**32 - 1}.")
    if not isinstance(rules, Rules | None):
        raise InputError("`rules` must be an annoshift.Rules, such as Rules(gap_margin=0.1).")
    if tolerance is not None and (
        isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 < tolerance < math.inf
    ):
        raise InputError(f"--tolerance is {tolerance!r}. Give a number above 0, such as 0.05 for 5 points.")
    declared = Declared(bool(same_instruments), None if tolerance is None else float(tolerance))
    progress = progress or _silent
    rules, given = rules or Rules(), {"reread": items_of(reread), "standard": items_of(standard)}
    settings = {name: value for name, value in reading.items() if value is not None and value is not False}
    settings |= {name: list(map(setting_of, items)) for name, items in given.items() if items}
    settings |= {"cache": "off"} if cache is False else {}
    settings |= {name: value for name, value in asdict(declared).items() if value}
    settings |= {"harmonise": harmonise, "seed": int(seed), "rules": asdict(rules)}
    reading = without_standard(reading, given["standard"])
    dataset = load(a, b, progress=progress, scheduler=scheduler, **reading)
    if dataset.scale.kind in ("binary", "classes") and (declared.tolerance or 0) >= 1:
        raise InputError(
            f"--tolerance is {tolerance:g}, but the gap of this label is a share, under 1. For {tolerance:g} "
            f"points, give {(declared.tolerance or 0) / 100:g}."
        )
    origin = Origin(a, b, reading, settings, many=len(dataset.samples) > 2)
    extra = Extra.read(origin, dataset, **given)
    options = Options(
        dataset.scale, dataset.case_mix, paired, harmonise, rules, int(seed), progress, show_images, declared
    )
    warnings = (*dataset.warnings, *extra.notes)
    if origin.many:
        many = compare_many(dataset, reference, options, scheduler)
        each = {name: extra.applied(replace(one, origin=origin)) for name, one in many.comparisons.items()}
        return replace(many, comparisons=each, warnings=warnings, settings=settings, guesses=dataset.guesses)
    with one_thread():
        result = compare(dataset.samples[0], dataset.samples[1], options)
    return extra.applied(
        replace(
            result,
            warnings=(*warnings, *result.warnings),
            settings=settings,
            origin=origin,
            guesses=dataset.guesses,
        )
    )


def _silent(step: str) -> None:
    pass
