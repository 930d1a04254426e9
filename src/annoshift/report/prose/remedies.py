"""What `reread` and `align` say."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.result import Result
from annoshift.remedy.reread.answers import UNGRADABLE
from annoshift.report.prose.advice import can_align, diagnose_command, next_step, reread_command
from annoshift.report.prose.answer import caveat, headline
from annoshift.report.prose.tables import Table
from annoshift.report.prose.terms import Terms, fixed, percent, short
from annoshift.report.text import table_text
from annoshift.util.words import count, listing, quote

MOST_LISTED = 10
_FEW_EFFECTIVE = 0.25  # of B's cases


def of_worksheet(
    result: Result,
    forecasts: Mapping[int, tuple[float, float]],
    files: Sequence[Path],
    filled: Path,
    column: str,
    allowed: str,
) -> str:
    """`forecasts` starts with the number of cases that were drawn."""
    terms, drawn = Terms(result), next(iter(forecasts))
    rows: list[tuple[str, ...]] = [
        (f"{budget:,}", *(f"±{terms.amount(half, signed=False)}" for half in halves[::-1]))
        for budget, halves in forecasts.items()
    ]
    note = (
        "The first column supposes the gap that the data suggests, and graders who also differ by "
        "chance on borderline cases. Noisier graders give a wider interval."
    )
    title = f"The gap's {terms.interval} to expect, in {terms.unit}" + ", with the earlier re-reads" * bool(
        result.reread
    )
    if pages := list(dropwhile(lambda file: file.suffix.lower() != ".html", files[:-1])):
        what = f"{pages[0]}, which holds the cases and"
        if pages[1:]:
            what = f"{pages[0]} and the folder {pages[1]}, to keep side by side. The page"
        task = f"Give them {what} opens in a browser. It saves {filled.name}, which they send back."
    else:
        task = (
            f"Give them {filled}, to fill in the column {quote(column)} with {allowed}; or with "
            f'"{UNGRADABLE}". For a page to grade in instead, end --out in .html.'
        )
    assert result.origin is not None
    earlier = result.origin.settings.recorded.get("reread", ())
    return "\n".join(
        [
            f"Drew {drawn:,} of the {count(result.b.rows, 'case')} of {terms.b}, for the graders of "
            f"{terms.a} to label blind.",
            "",
            table_text(Table(title, ("re-reads", "likely", "if they always agree"), rows, note)),
            "",
            task,
            f"Keep {files[-1]}, which holds each case's probability. Once the labels are in, run:",
            f"  {diagnose_command(result, reread=[*earlier, str(filled)])}",
        ]
    )


def refusal(result: Result) -> str:
    """Why the labels can't be aligned, if they can't."""
    terms = Terms(result)
    if result.annotation.status == "not_identifiable":
        bounds = f" It may be {terms.span(*result.bounds)}." if result.bounds else ""
        return (
            f"The labelling gap of {terms.b} isn't identified, so no label can be aligned.{bounds} "
            f"{headline(terms)} Measure the gap first, and give the filled sheet as --reread:\n"
            f"  {reread_command(result)}"
        )
    if not can_align(result):
        return (
            f"No change of scale mends this. {headline(Terms(result.harmonised or result))} Next: "
            f"{next_step(result)}."
        )
    return ""


def of_copy(
    result: Result,
    before: Floats,
    after: Floats,
    added: pd.DataFrame,
    listed: pd.DataFrame,
    path: Path | None,
) -> str:
    """`listed` has the aligned label, the change, the name and the first label of the likeliest changes."""
    terms, weights = Terms(result.harmonised or result), added.iloc[:, -1].to_numpy()
    weighting = "No difference in case mix was found, so every weight is 1."
    if np.ptp(weights):
        weighting = (
            f"Weights of {fixed(weights.min(), 2)} to {fixed(weights.max(), 2)} give it the case mix of "
            f"{terms.a}, and leave it worth {count(round(_effective(weights)), 'case')}."
        )
    columns = f"{path or 'The table'} is a copy of {terms.b}, with {listing(added.columns, 12)} added."
    lines = [*_changes(terms, before, after), weighting, columns]
    if listed.empty or not terms.scale.discrete:
        return "\n".join(lines)
    rows: list[tuple[str, ...]] = [
        (short(name), short(was, 20), short(now, 20), percent(chance) if chance < 0.98 else "over 98%")
        for now, chance, name, was in listed.itertuples(index=False)
    ]
    note = (
        f"Sort the copy by {quote(added.columns[-2])} for the rest. The gap sets how many cases change, and "
        "a model guesses which, so train on aligned labels but don't test on them."
    )
    note += " Cases that were re-read take that label, and aren't listed." * bool(result.reread)
    table = Table("The cases most likely to change", ("case", "label", "aligned", "chance"), rows, note)
    return "\n".join([*lines, "", table_text(table)])


def _changes(terms: Terms, before: Floats, after: Floats) -> Iterator[str]:
    found = terms.result.annotation
    assert found.low is not None and found.high is not None
    gap = f"{terms.span(found.low, found.high)} ({terms.interval})"
    if found.status != "detected":
        yield f"No labelling gap was found, so no label of {terms.b} is changed. The gap is {gap}."
        return
    changed = f"{(before != after).sum():,} of {count(len(before), 'label')}"
    yield f"Put {terms.b} on the scale of {terms.a}, which changes {changed}."
    if terms.scale.ordered:
        source, removed = "re-reads" if found.basis == "reread" else "model", before.mean() - after.mean()
        yield f"The gap by the {source} is {gap}, of which this removes {terms.amount(removed)}."


def cautions(result: Result, before: Floats, after: Floats, added: pd.DataFrame) -> Iterator[str]:
    terms, (chances, weights) = Terms(result.harmonised or result), added.iloc[:, -2:].to_numpy().T
    low, high, removed = result.annotation.low, result.annotation.high, float(before.mean() - after.mean())
    assert low is not None and high is not None
    allowance = terms.result.evidence.allowance
    both = terms.result.verdict == "prevalence_and_annotation"
    uncertain = both or (allowance is not None and allowance.needed)
    if uncertain and result.annotation.status == "detected" and result.annotation.basis == "model":
        left = (
            ""
            if not terms.scale.ordered
            else f": a gap of {terms.span(low - removed, high - removed)} may remain"
        )
        yield (
            f"More than grading differs, so the data only bound the gap{left}. {caveat(terms)} "
            f"Before you rely on these labels, measure the gap: {reread_command(result)}"
        )
    if terms.scale.discrete and (before != after).any() and (sure := chances[before != after].mean()) < 0.5:
        yield (
            f"The inputs show poorly which cases would change: only about {percent(sure)} of the changed "
            "labels are the right ones. The shares are right, but for single cases use the probabilities."
        )
    if "acquisition" in result.verdict:
        yield f"The inputs of {terms.b} and {terms.a} differ too, and those of the copy are as they were."
    if _effective(weights) < _FEW_EFFECTIVE * len(weights):
        yield f"The case mixes overlap little, so a few cases of {terms.b} carry most of the weight."


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
