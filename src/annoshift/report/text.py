"""A report for the terminal: the answer, then the evidence."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import Any

from annoshift.report.model import Report, Step, Table
from annoshift.util.words import width

MOST_ROWS = 36
_WIDTH = 100


def render(report: Report[Any], *, warnings: bool = True, passed_on: bool = False) -> str:
    """Text that is `passed_on`, as to MLflow, names single cases only if the user allowed it."""
    blocks = [
        "\n".join(report.answer()),
        *map(table_text, [*report.tables(MOST_ROWS), *report.private_tables(passed_on=passed_on)]),
        *report.remarks(),
        _bullets("What else could explain it", report.rivals()),
        _bullets("Assumed", report.assumptions()),
        _next_steps(report.steps()),
        _bullets("Guessed while reading", report.guesses()),
        _bullets("Warnings", report.warnings() if warnings else ()),
    ]
    return "\n\n".join(filter(None, blocks))


def _next_steps(found: Iterable[Step]) -> str:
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


def _bullets(title: str, items: Iterable[str]) -> str:
    lines = [line for item in items for line in _wrapped(item, "  - ")]
    return "\n".join([title, *lines]) if lines else ""


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
