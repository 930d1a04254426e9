"""As one offline page, and as a notebook shows it."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from annoshift.core.drift import DriftResult
from annoshift.core.questions import SinceWhen, WhichRater
from annoshift.core.raters import RaterResults
from annoshift.report.figures import drift as drift_figure
from annoshift.report.figures import raters as raters_figure
from annoshift.report.follow_up.text import outline
from annoshift.report.frame import fill, picture
from annoshift.report.prose import drift, raters, repeat, tables

_MOST_ROWS, _MOST_IN_NOTEBOOK = 300, 36


def plot(result: RaterResults | DriftResult) -> Figure:
    return raters_figure.draw(result) if isinstance(result, RaterResults) else drift_figure.draw(result)


def render(result: RaterResults | DriftResult, files: Sequence[str] = ()) -> str:
    """With the `files` that a command was given it shows that command, and else the Python call."""
    asked = WhichRater if isinstance(result, RaterResults) else SinceWhen
    again = repeat.call(result.settings, verb=asked.command)
    if files:
        again = repeat.command(asked.as_flags(result.settings), files, asked.command)
    more = {"again": again, "about": repeat.label_note(result.settings), "guesses": tables.guesses(result)}
    return fill("follow_up.html", _context(result, _MOST_ROWS) | more)


def notebook(result: RaterResults | DriftResult) -> str:
    context = _context(result, _MOST_IN_NOTEBOOK)
    return fill("notebook.html", context | {"overview": context["tables"][0]})


def _context(result: RaterResults | DriftResult, most: int) -> dict[str, Any]:
    if isinstance(result, RaterResults):
        caption = raters.caption(result, raters_figure.MOST_DRAWN)
        drawn = any(one.standing or one.in_team for one in result.raters.values())
    else:
        caption, drawn = drift.caption(result), True
    figure = picture(plot(result), caption) if drawn else None
    return vars(outline(result, most, cases=False)) | {
        "warnings": result.warnings,
        "figure": figure,
    }
