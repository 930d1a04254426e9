"""What `align` says."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.core.result import Result
from annoshift.questions.diagnose.prose.advice import (
    can_align,
    next_step,
    reread_command,
    trusting_command,
)
from annoshift.questions.diagnose.prose.answer import caveat, headline
from annoshift.questions.diagnose.prose.terms import Terms
from annoshift.report.model import Table
from annoshift.report.terms import fixed, percent
from annoshift.report.text import table_text
from annoshift.util.words import count, listing, quote, short

MOST_LISTED = 10
_FEW_EFFECTIVE = 0.25  # of B's cases


def refusal(result: Result, *, trust_model: bool) -> str:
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
        return f"No change of scale mends this. {headline(Terms(result.final))} Next: {next_step(result)}."
    if result.annotation.status == "detected" and not (result.measured or trust_model):
        return (
            f"The gap of {terms.b} is suggested by a model, and not measured, so no label is changed. A "
            "difference that nobody recorded gives the same data. Measure it first with `annoshift reread`, "
            f"and give the filled sheet as --reread:\n  {reread_command(result)}\n"
            f"Or, to align on the model's word, add --trust-model:\n  {trusting_command(result)}"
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
    terms, weights = Terms(result.final), added.iloc[:, -1].to_numpy()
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
    note += " Cases that were re-read take that label, and aren't listed." * bool(
        result.reread and result.reread.vouched
    )
    table = Table("The cases most likely to change", ("case", "label", "aligned", "chance"), rows, note)
    return "\n".join([*lines, "", table_text(table)])


def _changes(terms: Terms, before: Floats, after: Floats) -> Iterator[str]:
    found = terms.result.annotation
    assert found.low is not None and found.high is not None
    gap = f"{terms.span(found.low, found.high)} ({terms.range})"
    if found.status != "detected":
        yield f"No labelling gap was found, so no label of {terms.b} is changed. The gap is {gap}."
        return
    changed = f"{(before != after).sum():,} of {count(len(before), 'label')}"
    yield f"Put {terms.b} on the scale of {terms.a}, which changes {changed}."
    if terms.scale.ordered:
        source, removed = "re-reads" if found.basis == "reread" else "model", before.mean() - after.mean()
        yield (
            f"The gap by the {source} is {gap}, of which this removes {terms.amount(removed)}. The less sure "
            "a gap is, the less of it is removed."
        )


def cautions(result: Result, before: Floats, after: Floats, added: pd.DataFrame) -> Iterator[str]:
    terms, (chances, weights) = Terms(result.final), added.iloc[:, -2:].to_numpy().T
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
