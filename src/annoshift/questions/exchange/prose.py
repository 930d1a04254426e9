"""What a summary holds, in plain words; what to do next with it; and what to warn of in a pair of them."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from annoshift.questions.exchange.disclosure import LEAST_IN_CELL, PATIENTS_A_PARAMETER
from annoshift.questions.exchange.files import text_of
from annoshift.questions.exchange.labels import rule_in_words
from annoshift.questions.exchange.model import parameters
from annoshift.questions.exchange.records import Column, Label, Model, Rereads, SiteSummary
from annoshift.questions.reread.answers import UNGRADABLE
from annoshift.util.words import count, listing, quote

_WIDTH = 100
_NOT_PROMISED = (
    "It holds no row, id, file name, path, date, extreme value or free text, and no count of 1 to "
    f"{LEAST_IN_CELL - 1} patients. This is disclosure control, not differential privacy: it describes "
    "groups of patients, and every further summary of the same patients reveals more."
)


def of_summary(summary: SiteSummary, model: Model, path: Path | None, against: str) -> str:
    size = f"{len(text_of(summary).encode()) / 1000:.0f} kB"
    lines = [f"Wrote {path} ({size}). It holds:" if path else f"The summary ({size}) holds:"]
    for item in _contents(summary, model):
        lines += textwrap.wrap(item, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
    lines += textwrap.wrap(_NOT_PROMISED, _WIDTH)
    if path and summary.model and not summary.rereads:
        lines += ["", "Once it is cleared, send it to each other site, to run:"]
        lines += [f"  annoshift summarise THEIR_FILE --label THEIR_COLUMN --against {_typed(path.name)}"]
    elif path:
        files = [path.name, "THEIR_ANSWER.json"] if summary.model else [Path(against).name, path.name]
        lines += ["", "Once it is cleared, send it to whoever compares the sites, to run:"]
        lines += [f"  annoshift combine {' '.join(map(_typed, files))}"]
    return "\n".join(lines)


def _typed(name: str) -> str:
    return shlex.quote(f"./{name}" if name.startswith("-") else name)


def _contents(summary: SiteSummary, model: Model) -> Iterator[str]:
    totals = summary.totals
    if summary.name:
        yield f"the name {quote(summary.name)}"
    yield f"the site's size, {totals.rows:,} rows of {totals.patients:,} patients, and a digest of them all"
    yield from _of_labels(summary, model.label)
    yield from _of_inputs(model, model.columns[: len(totals.inputs)])
    if summary.model:
        size, most = count(parameters(model), "parameter"), totals.patients // PATIENTS_A_PARAMETER
        yield "those inputs' names, rounded centres and scales, and blurred correlations"
        yield f"a linear model of the label, with {size} (the limit is {most:,}), and its errors"
        yield "means and variances of what that model predicts and misses"
    else:
        yield "blurred means and variances of what the first site's model predicts and misses"
    yield f"the labels in {len(totals.bands)} bands of that prediction, blurred and rounded to 5 rows"
    if summary.rereads:
        yield _of_rereads(summary.rereads)


def _numbers(values: Sequence[float]) -> str:
    return listing((f"{own:,.12g}" for own in values), len(values), quoted=False)


def _of_labels(summary: SiteSummary, label: Label) -> Iterator[str]:
    totals = summary.totals
    if totals.continuous:
        yield f"the label's mean and SD: {_numbers(totals.continuous)}"
        yield f"the rows below, between and above {_numbers(label.cuts)}: {_numbers(totals.labels)}"
    else:
        each = (
            f"{rows:,} with {quote(name)}" for name, rows in zip(label.levels, totals.labels, strict=True)
        )
        positive = ", which is positive" * (label.kind == "binary")
        yield f"the rows with each label: {listing(each, len(label.levels), quoted=False)}{positive}"
    if rule := rule_in_words(summary.rule):
        grades = f", of the grades {_numbers(label.before_cut)}" * bool(summary.model and label.before_cut)
        yield f"how the labels were read: {rule}{grades}"
    if totals.unlabelled:
        yield f"that about {totals.unlabelled:.0%} of the cases seem to lack a label for a reason"


def _of_inputs(model: Model, columns: Sequence[Column]) -> Iterator[str]:
    if model.embedding:
        encoder = model.encoder
        by = f", made from {encoder.of} by {encoder.name or 'a local model'}" if encoder else ""
        yield f"blurred means and variances of {len(columns)} dimensions of an embedding{by}"
    elif numeric := [own.name for own in columns if own.numeric]:
        yield f"blurred means, variances, histograms and shares of blanks of {listing(numeric, len(numeric))}"
    for own in (own for own in columns if own.categories):
        values = listing(own.categories, len(own.categories))
        yield f"blurred shares of these values of {quote(own.name)}, of others and of blanks: {values}"
    if constant := [own.name for own in columns if own.constant and not model.embedding]:
        yield f"the blurred share without the commonest value, which isn't named, in {listing(constant, 128)}"


def _of_rereads(rereads: Rereads) -> str:
    line = (
        f"of {count(rereads.read[-1], 're-read')}, the shares of the site that the reader labelled otherwise"
    )
    line += " or couldn't grade" * bool(rereads.ungradable)
    return (
        f"{line}, with their errors"
        + f"; cells of under {LEAST_IN_CELL} patients are masked" * rereads.masked
    )


def of_sheet(cases: int, files: Sequence[Path], filled: Path, command: str) -> str:
    text = (
        f"Drew {count(cases, 'case')} of this site into {listing(map(str, files[:-1]), quoted=False)}, to "
        "keep here. Have one reader, the same as at the other site, give each case a label blind, or "
        f'"{UNGRADABLE}". Keep {files[-1]} from the reader. Once the labels are in {filled.name}, run:'
    )
    lines = textwrap.wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False)
    return "\n".join([*lines, f"  {command}"])


def of_pair(first: SiteSummary, other: SiteSummary, model: Model, a: str, b: str) -> Iterator[str]:
    """The warnings of one comparison."""
    if (first.rule.cut, set(first.rule.positive)) != (other.rule.cut, set(other.rule.positive)):
        ours, theirs = (rule_in_words(own.rule) or "as they are" for own in (first, other))
        yield f"Check that the labels were read alike. At {a}: {ours}. At {b}: {theirs}."
    each = zip(model.label.levels, other.totals.labels, strict=False)
    if unused := listing(name for name, rows in each if not rows):
        yield f"Under {LEAST_IN_CELL} patients of {b} have the label {unused}. The bounds allow for 0 to 4."
    if left := model.omitted + len(model.columns) - len(other.totals.inputs):
        yield f"The summaries had no room for {count(left, 'input')}, so a difference in those goes unseen."
    for name, share in ((a, first.totals.unlabelled), (b, other.totals.unlabelled)):
        if share:
            yield f"At {name}, about {share:.0%} of the cases lack a label for a reason, and may have any."
    if bool(first.rereads) != bool(other.rereads):
        has, lacks = (a, b) if first.rereads else (b, a)
        yield (
            f"Only {has} has re-reads, so they aren't used. They measure a gap once the same reader has "
            f"graded cases of {lacks} too, and it has summarised again with --reread."
        )
    elif first.rereads and other.rereads and (first.rereads.masked or other.rereads.masked):
        yield "A cell of under 5 re-reads was masked, so the rows would give a slightly different interval."
