"""A result as one offline page, and as a notebook shows it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from annoshift.core.result import ManyResults, Result
from annoshift.report.figures import flowchart, funnel
from annoshift.report.figures import scanner as scanner_figures
from annoshift.report.figures.gap import plot
from annoshift.report.frame import MOST_BYTES, Picture, fill, picture
from annoshift.report.prose import repeat, rereads, scanner, tables
from annoshift.report.prose.advice import steps
from annoshift.report.prose.answer import answer
from annoshift.report.prose.questions import route, tree
from annoshift.report.prose.readings import assumptions, rivals
from annoshift.report.prose.reread_tables import second_tables
from annoshift.report.prose.terms import Terms, correction, outcome
from annoshift.report.text import all_warnings

_MOST_SECTIONS, _MOST_FLOWCHARTS = 20, 8  # for many domains


def render(result: Result | ManyResults, files: Sequence[str] = ()) -> str:
    """The page. With the `files` that a command was given it shows that command, and else the Python call."""
    many = isinstance(result, ManyResults)
    each = result.comparisons.values() if isinstance(result, ManyResults) else [result]
    again = repeat.command(result.settings, files) if files else repeat.call(result.settings, many=many)
    context = _overview(result) | {
        "again": again if result.settings else "",
        "about": repeat.label_note(result.settings),
        "guesses": tables.guesses(result),
        "patients": any(map(scanner_figures.shows_patients, each)),
    }
    if isinstance(result, Result):
        return fill("two.html", context | {"one": _details(result, pictures=True)})
    context |= {"overview": tables.overview(result), "sections": [], "left_out": len(result.comparisons)}
    context["funnel"] = result.scatter and picture(funnel.draw(result), funnel.caption(result))
    room = MOST_BYTES - len(fill("many.html", context).encode())
    sections = _sections(result, room)
    return fill(
        "many.html", context | {"sections": sections, "left_out": len(result.comparisons) - len(sections)}
    )


def notebook(result: Result | ManyResults) -> str:
    """A fragment whose styles leave the rest of the notebook alone."""
    overview = tables.overview(result) if isinstance(result, ManyResults) else None
    one = _details(result, pictures=False) if isinstance(result, Result) else None
    return fill("diagnosis_notebook.html", _overview(result) | {"overview": overview, "one": one})


def _overview(result: Result | ManyResults) -> dict[str, Any]:
    if isinstance(result, ManyResults):
        each = list(result.comparisons.values())
        title, verdict = f"{len(each)} domains against {Terms(each[0]).a}", ""
    else:
        title, verdict = _title(result), outcome(result)
    return {
        "title": title,
        "verdict": verdict,
        "answer": answer(result),
        "warnings": all_warnings(result),
        "figure": _main(result),
    }


def _title(result: Result) -> str:
    return f"{Terms(result).b} against {Terms(result).a}"


def _sections(result: ManyResults, room: int) -> list[Markup]:
    """As many comparisons as there is room for, those with an annotation shift first."""
    ranked = sorted(
        result.comparisons.values(),
        key=lambda one: (one.annotation.status != "detected", one.verdict == "no_shift"),
    )
    sections: list[Markup] = []
    for one in ranked[:_MOST_SECTIONS]:
        context = {
            "title": _title(one),
            "verdict": outcome(one),
            "answer": answer(one),
            "figure": _main(one),
            "one": _details(one, pictures=len(ranked) <= _MOST_FLOWCHARTS),
        }
        section = fill("comparison.html", context)
        if (room := room - len(section.encode())) < 0:
            break
        sections.append(Markup(section))
    return sections


def _details(result: Result, *, pictures: bool) -> dict[str, Any]:
    repeated, grading = (
        result.harmonised,
        [*tables.grading_tables(result), scanner.conditional_table(result)],
    )
    return {
        "grading": [*filter(None, grading), *second_tables(result)],
        "scanner": scanner.table(result),
        "images": _images(result),
        "reread": rereads.of_reread(result),
        "diagnostics": tables.diagnostic_tables(result),
        "columns": tables.columns(Terms(result)),
        "path": _path(result),
        "flowchart": _flowchart(result) if pictures else None,
        "repeated": repeated
        and {
            "correction": correction(repeated, 20),
            "verdict": outcome(repeated),
            "path": _path(repeated),
            "diagnostics": [tables.inputs(Terms(repeated)), tables.transfer(Terms(repeated))],
        },
        "rivals": rivals(result),
        "assumptions": assumptions(result),
        "steps": steps(result),
    }


def _path(result: Result) -> list[tuple[str, str]]:
    taken = route(tree(result.path, paired=result.evidence.paired is not None), result.path) or ()
    return [(node.text.replace("\n", " "), branch.text) for node, branch in taken]


def _flowchart(result: Result) -> Picture:
    figure = flowchart.draw(result.path, paired=result.evidence.paired is not None)
    return picture(figure, "The flowchart. The questions and answers listed above it are marked.")


def _images(result: Result) -> Picture | None:
    if result.scanner is None:
        return None
    return picture(scanner_figures.draw(result), scanner_figures.caption(result))


def _main(result: Result | ManyResults) -> Picture:
    return picture(plot(result), tables.caption(result))
