"""Stage: check the source, the splits and the variants with Great Expectations, before any training."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.records import opened_store, recorded
from annoshift.study.stages.split import SPLITS
from annoshift.study.stages.variants import source_rows
from annoshift.study.storage import dvc_hash, dvc_tags, read_array, read_table
from annoshift.tracking import Run
from annoshift.util.errors import InputError
from annoshift.util.files import write_text

os.environ["GX_ANALYTICS_ENABLED"] = "false"  # read on import

import great_expectations as gx
import great_expectations.expectations as gxe
from great_expectations.data_context.types.base import ProgressBarsConfig

MIN_CLASS_IMAGES = 2  # in each split of each domain; whether that is enough for a verdict is decided later
_MANIFEST_COLUMNS = ["image", "file", "subject", "side", "grade", "split", "digest"]
_REBUILD = "Delete data/variants, and run the study again."
_ROWS_SHOWN = 10
_IMAGES_COMPARED = 64


@dataclass(frozen=True, eq=False)
class Check:
    """An expectation of a table, whose index names its rows for the user."""

    claim: str
    table: pd.DataFrame
    expectation: Any
    fix: str


def run(params: Params) -> None:
    run = Run("validate the data", tags={"kind": "validation"})
    with recorded(opened_store(), run, layout.VALIDATION) as live:
        manifest = read_table(layout.MANIFEST)
        outcomes = evaluate(source_checks(manifest, read_array(layout.IMAGES).shape, params))
        if all(outcome.success for _, outcome in outcomes):  # or else the rest would fail for the same cause
            outcomes += evaluate(_made_checks(params))
        write_text(layout.VALIDATION_REPORT, report(outcomes))
        metrics = {"checks": len(outcomes), "failed_checks": sum(not own.success for _, own in outcomes)}
        tags = dvc_tags(layout.MANIFEST) | {"report": dvc_hash(layout.VALIDATION_REPORT)}
        live.update(tags, metrics=metrics, artifacts=[layout.VALIDATION_REPORT])
        require(outcomes)
    write_text(layout.CHECKS / "passed.txt", "passed\n")  # what later stages depend on: it never changes
    print(f"All {len(outcomes)} checks passed")


def _made_checks(params: Params) -> Iterator[Check]:
    splits, archive = read_table(layout.SPLITS), read_array(layout.IMAGES)
    tables = {name: read_table(layout.cases(name)) for name in params.variants}
    yield from split_checks(splits)
    for name, cases in tables.items():
        yield from variant_checks(name, cases, splits, params)
        if name != REFERENCE:
            yield sharing_check(name, cases, tables[REFERENCE], params)
            yield image_check(name, cases, read_array(layout.degraded(name)), archive, params)


def evaluate(checks: Iterable[Check]) -> list[tuple[Check, Any]]:
    """Each check with Great Expectations' result."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("study").add_dataframe_asset("table")
    definition, outcomes = asset.add_batch_definition_whole_dataframe("all"), []
    for check in checks:
        batch = definition.get_batch({"dataframe": check.table.reset_index(drop=True)})
        outcomes.append((check, batch.validate(check.expectation, result_format="COMPLETE")))
    return outcomes


def report(outcomes: list[tuple[Check, Any]]) -> str:
    """Counts only. Great Expectations' own pages show failing values, which may be patients'."""
    failed = sum(not outcome.success for _, outcome in outcomes)
    lines = [f"# Data validation\n\nGreat Expectations ran {len(outcomes)} checks, and {failed} failed.\n"]
    lines += ["| outcome | claim | expectation | rows checked | unexpected |", "|---|---|---|---|---|"]
    for check, outcome in sorted(outcomes, key=lambda pair: pair[1].success):
        said = "passed" if outcome.success else "**failed**"
        cells = [said, check.claim, f"`{check.expectation.expectation_type}`"]
        cells += [f"{len(check.table):,}", str(outcome.result.get("unexpected_count", "–"))]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def require(outcomes: list[tuple[Check, Any]]) -> None:
    """One error names each check that failed, with its rows."""
    failures = [
        f"- Expected: {check.claim}. {_offenders(check, outcome.result)} {check.fix}"
        for check, outcome in outcomes
        if not outcome.success
    ]
    if failures:
        raise InputError("\n".join(["The data failed validation.", *failures]))


def _offenders(check: Check, result: dict[str, Any]) -> str:
    rows = result.get("unexpected_index_list")
    if not rows:
        return f"Found: {result.get('observed_value', 'nothing to check')}."
    values = check.table[check.expectation.column].iloc[rows]
    if isinstance(check.expectation, gxe.ExpectColumnValuesToBeUnique):
        values = values.sort_values(kind="stable")  # twins side by side
    shown = ", ".join(f"{row} ({values.name} {value})" for row, value in values.head(_ROWS_SHOWN).items())
    more = f" and {len(rows) - _ROWS_SHOWN:,} more" if len(rows) > _ROWS_SHOWN else ""
    return f"Not so for {shown}{more}."


def _within(claim: str, name: str, values: Any, low: float, high: float | None, fix: str = _REBUILD) -> Check:
    """That all `values`, a mapping or a series from the rows' names to numbers, lie from `low` to `high`."""
    expectation = gxe.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high)
    return Check(claim, pd.DataFrame({name: values}), expectation, fix)


def source_checks(manifest: pd.DataFrame, shape: tuple[int, ...], params: Params) -> Iterator[Check]:
    again = "Run the ingest stage again."
    columns = gxe.ExpectTableColumnsToMatchOrderedList(column_list=_MANIFEST_COLUMNS)
    yield Check("the manifest has its columns", manifest, columns, again)
    if list(manifest.columns) != _MANIFEST_COLUMNS:
        return
    table, top, cut = manifest.set_index("file"), params.source.max_grade, params.reference.cut
    rows = gxe.ExpectTableRowCountToEqual(value=shape[0])
    yield Check(f"the manifest has a row for each of the archive's {shape[0]} images", table, rows, again)
    named = gxe.ExpectColumnValueLengthsToBeBetween(column="subject", min_value=1)
    yield Check("every image has a subject", table, named, "Name their subjects.")
    grades = gxe.ExpectColumnValuesToBeInSet(column="grade", value_set=list(range(top + 1)))
    fix = "Correct those grades, or raise source.max_grade."
    yield Check(f"grades are whole numbers from 0 to {top}", table, grades, fix)
    unique = gxe.ExpectColumnValuesToBeUnique(column="digest")
    yield Check("no image appears twice", table, unique, "Equal digests are equal images: keep one of each.")
    grade = pd.to_numeric(table["grade"], errors="coerce")
    counts = {f"grades under {cut}": (grade < cut).sum(), f"grades from {cut} up": (grade >= cut).sum()}
    least = MIN_CLASS_IMAGES * len(SPLITS)
    fix = "The study needs negatives and positives: add images, or change reference.cut."
    claim = f"both classes are there, with at least {least} images each"
    yield _within(claim, "images", counts, least, None, fix)


def split_checks(splits: pd.DataFrame) -> Iterator[Check]:
    per_subject = splits.groupby("subject")["split"].nunique()
    fix = "Move each subject's images into one split, or set split.own to false."
    yield _within("no subject is in two splits", "splits", per_subject, 1, 1, fix)


def variant_checks(name: str, cases: pd.DataFrame, splits: pd.DataFrame, params: Params) -> Iterator[Check]:
    """A variant is what its parameters say: these rows, with these labels."""
    condition, cut, whole = params.condition(name), params.cut(name), source_rows(splits, name)
    origin = whole.set_index("image").reindex(cases["image"]).set_axis(cases.index)
    files = origin["file"].fillna("image " + cases["image"].astype(str))
    faithful = (cases[["subject", "grade", "split"]] == origin[["subject", "grade", "split"]]).all(axis=1)
    mismatch = (~faithful | cases["image"].duplicated()).astype(int).set_axis(files)
    yield _within(f"{name} holds the split source's rows, once each", "mismatch", mismatch, 0, 0)
    error = (cases["label"] - (origin["grade"] >= cut)).set_axis(files)
    yield _within(f"{name} is positive from grade {cut} up", "label error", error, 0, 0)

    before, after = (table.groupby(["split", "grade"]).size() for table in (whole, cases))
    surplus = {}
    for (split, grade), size in zip(before.index, before, strict=True):
        kept = 1 - condition.drop_share if grade in condition.drop_grades else 1
        surplus[f"{split} grade {grade}"] = round(after.get((split, grade), 0) - size * kept, 6)
    dropped = f"{condition.drop_share:.0%} of grades {condition.drop_grades}"
    claim = f"{name} drops {dropped if condition.drop_grades else 'nothing'}"
    yield _within(claim, "surplus", surplus, -0.5, 0.5)

    counts = {
        f"{split} {word}": ((cases["split"] == split) & (cases["label"] == label)).sum()
        for split in SPLITS
        for label, word in enumerate(("negatives", "positives"))
    }
    claim = f"{name} has at least {MIN_CLASS_IMAGES} images of each class in each split"
    fix = "Add images, or choose a cut or a drop that leaves both classes."
    yield _within(claim, "images", counts, MIN_CLASS_IMAGES, None, fix)


def sharing_check(name: str, cases: pd.DataFrame, reference: pd.DataFrame, params: Params) -> Check:
    subjects = pd.Index(cases["subject"].unique())
    in_a = pd.Series(subjects.isin(reference["subject"]).astype(int), subjects)
    shared = 0 if params.split.disjoint else 1
    claim = f"{'all' if shared else 'none'} of {name}'s subjects are in A"
    return _within(claim, "in A", in_a, shared, shared, "Rebuild the split: dvc repro --force split")


def image_check(name: str, cases: pd.DataFrame, own: Any, archive: Any, params: Params) -> Check:
    """A spread of its images against SciPy's Gaussian filter, which shares no code with the stage's."""
    condition = params.condition(name)
    expected = len(cases) if condition.degrades else 0
    if len(own) != expected or not expected:
        claim = f"{name} has {expected} images of its own"
        return _within(claim, "images", {name: len(own)}, expected, expected)
    errors = {}
    for row in np.unique(np.linspace(0, len(cases) - 1, _IMAGES_COMPARED).astype(int)):
        original = archive[cases["image"].iloc[row]].astype(float)
        blurred = gaussian_filter(original, condition.blur)
        ideal = original.mean() + condition.contrast * (blurred - original.mean())
        errors[f"image {cases['image'].iloc[row]}"] = np.abs(own[row] - ideal.clip(0, 255)).mean().round(2)
    claim = f"{name}'s images have blur {condition.blur:g} and contrast {condition.contrast:g}"
    return _within(claim, "grey levels off", errors, 0, 0.5)
