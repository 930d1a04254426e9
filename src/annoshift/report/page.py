"""A report as one offline page, and as a notebook shows it, with figures that can be read on any screen."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from annoshift.report import repeat
from annoshift.report.figures.phone import rearrange
from annoshift.report.model import Report
from annoshift.report.text import MOST_ROWS
from annoshift.util.version import VERSION
from annoshift.util.words import short

MOST_BYTES = 900_000  # for a page, which leaves some of a megabyte spare
_MOST_WARNINGS, _LONGEST_WARNING = 60, 1000
_MOST_ROWS = 300


@dataclass(frozen=True)
class Picture:
    """A figure as addresses that hold it. Without a `narrow` one, a phone scrolls the `source` sideways."""

    source: str
    description: str
    narrow: str = ""


def render(report: Report[Any], files: Sequence[str] = ()) -> str:
    """`files` are those that the command was given."""
    context = _opening(report) | {
        "tables": report.tables(_MOST_ROWS),
        "assumptions": report.assumptions(),
        "steps": report.steps(),
        "methods": report.methods(),
        "guesses": report.guesses(),
        "words": report.words,
        "about": repeat.label_note(report.result.settings),
        "again": report.again(files) if report.result.settings else "",
        "patients": False,  # whether single patients' images are shown
    }
    return fill(*report.page(context))


def notebook(report: Report[Any]) -> str:
    """A fragment whose styles leave the rest of the notebook alone."""
    return fill(*report.notebook(_opening(report) | {"tables": report.tables(MOST_ROWS)[:1]}))


def summary(report: Report[Any]) -> dict[str, Any]:
    return {"title": report.title(), "verdict": report.verdict(), "brief": report.brief()}


def main_picture(report: Report[Any]) -> Picture | None:
    return picture(report.figure(), caption) if (caption := report.caption()) else None


def _opening(report: Report[Any]) -> dict[str, Any]:
    return summary(report) | {"warnings": report.warnings(), "figure": main_picture(report)}


def picture(figure: Figure, description: str) -> Picture:
    """A figure for the macro `captioned`. One from `canvas.blank` is redrawn for phones, which uses it up."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        wide = _embedded(figure)
        if figure.get_layout_engine() is None:
            return Picture(wide, description)
        rearrange(figure)
        return Picture(wide, description, _embedded(figure))


def _embedded(figure: Figure) -> str:
    """SVG whose text stays text, so that the browser finds a font for any name."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "annoshift"}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = re.sub(r"\s*\n\s*", " ", buffer.getvalue()[buffer.getvalue().index("<svg") :])
    svg = re.sub(r"<[^>]+>", lambda tag: _lighter(tag[0]), svg)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode(errors='replace')).decode()}"


def _lighter(tag: str) -> str:
    """Without millionths of a point, or the dozen fonts that Matplotlib lists for every word."""
    tag = re.sub(r"'DejaVu Sans',[^;\"]*", "'DejaVu Sans',Arial,sans-serif", tag)
    return tag if tag.startswith("<image") else re.sub(r"(\.\d\d)\d+", r"\1", tag)


def fill(template: str, context: Mapping[str, Any]) -> str:
    """A file of `templates/`, with every value of the context escaped."""
    # A file's name may hold bytes that aren't text.
    return _templates().get_template(template).render(context).encode(errors="replace").decode()


@cache
def _templates() -> Environment:
    loader = PackageLoader("annoshift.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"with_flags": _with_flags, "within_reason": _within_reason}
    templates.globals |= {"version": VERSION}
    return templates


def _within_reason(found: Sequence[str]) -> list[str]:
    shown = [short(text, _LONGEST_WARNING) for text in found[:_MOST_WARNINGS]]
    more = len(found) - len(shown)
    return shown + [f"And {more:,} more, which the JSON lists."] * (more > 0)


def _with_flags(text: str) -> Markup:
    """Text whose flags and commands are set as code, so that no line breaks within one."""
    parts = re.split(r"((?<=[ (])--[a-z][a-z-]{1,20}|`annoshift [a-z]+`)", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part.strip("`")) if at % 2 else part for at, part in enumerate(parts)
    )
