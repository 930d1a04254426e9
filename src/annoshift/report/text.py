"""A result for the terminal: the answer, then the evidence."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace

from annoshift.core.result import FindingResults, ManyResults, Result
from annoshift.report.prose import findings, scanner, subgroups, tables
from annoshift.report.prose.advice import steps, steps_of_findings, steps_of_many
from annoshift.report.prose.answer import answer
from annoshift.report.prose.readings import assumptions, rivals
from annoshift.report.prose.reread_tables import second_tables
from annoshift.report.prose.tables import Table
from annoshift.report.prose.terms import Terms, comparisons, correction, short
from annoshift.util.private import private, with_names
from annoshift.util.words import tidy, width

_WIDTH = 100
_MOST_ANSWERS = 12
_MORE_IN_HTML = "The HTML report has each comparison's evidence, rival readings and assumptions."


def render(result: Result | ManyResults | FindingResults, *, warnings: bool = True) -> str:
    if isinstance(result, FindingResults):
        blocks = ["\n".join(findings.answer(result)), table_text(findings.overview(result))]
        blocks += [next_steps(steps_of_findings(result)), _MORE_IN_HTML]
    else:
        blocks = ["\n".join(answer(result))]
        blocks += _of_many(result) if isinstance(result, ManyResults) else _of_two(result)
    blocks.append(bullets("Guessed while reading", tables.guesses(result)))
    if warnings:
        blocks.append(bullets("Warnings", all_warnings(result)))
    return "\n\n".join(filter(None, blocks))


def all_warnings(result: Result | ManyResults | FindingResults) -> list[str]:
    found = list(result.warnings)
    if isinstance(result, ManyResults):
        found += [
            f"{short(name)}: " + text for name, one in comparisons(result).items() for text in one.warnings
        ]
    elif isinstance(result, FindingResults):
        found += [f"{short(name)}: " + text for name, one in result.findings.items() for text in one.warnings]
    return [private(tidy(text), tidy(with_names(text))) for text in found]


def _of_two(result: Result) -> Iterator[str]:
    shown = [*tables.grading_tables(result), *filter(None, [subgroups.table(result)]), *second_tables(result)]
    shown += filter(None, [scanner.conditional_table(result), scanner.table(result)])
    shown += tables.diagnostic_tables(result)
    shown += filter(None, [tables.columns(Terms(result))])
    if result.harmonised:
        after = tables.inputs(Terms(result.harmonised))
        shown.append(replace(after, title=f"Inputs after {correction(result.harmonised)}", note=""))
    yield from map(table_text, shown)
    yield bullets("What else could explain it", rivals(result))
    yield bullets("Assumed", assumptions(result))
    yield next_steps(steps(result))


def _of_many(result: ManyResults) -> Iterator[str]:
    yield table_text(tables.overview(result))
    notable = [one for one in comparisons(result).values() if one.verdict != "no_shift"]
    notable.sort(key=lambda one: one.annotation.status != "detected")
    for one in notable[:_MOST_ANSWERS]:
        yield "\n  ".join([Terms(one).b, *answer(one)[:-1]])
    yield next_steps(steps_of_many(result))
    yield _MORE_IN_HTML


def next_steps(found: Iterable[tuple[str, str]]) -> str:
    """Those with a command, which is never wrapped, so that it can be pasted."""
    lines = [
        line for text, command in found if command for line in (*_wrapped(text, "  - "), f"      {command}")
    ]
    return "\n".join(["What to do next", *lines]) if lines else ""


def table_text(table: Table) -> str:
    rows = [table.head, *table.rows] if table.head else table.rows
    columns = [cells for at, cells in enumerate(zip(*rows, strict=True)) if at not in table.page_only]
    widths = [max(map(width, cells)) for cells in columns]
    lines = [
        "  " + "  ".join(cell + " " * (most - width(cell)) for cell, most in zip(row, widths, strict=True))
        for row in zip(*columns, strict=True)
    ]
    return "\n".join([table.title, *map(str.rstrip, lines), *_wrapped(table.note, "  ")])


def bullets(title: str, items: Iterable[str]) -> str:
    lines = [line for item in items for line in _wrapped(item, "  - ")]
    return "\n".join([title, *lines]) if lines else ""


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
