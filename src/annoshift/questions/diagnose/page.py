"""The body of a diagnosis's page: the evidence, or a section for each of several comparisons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from annoshift.core.result import Result
from annoshift.questions.diagnose.figures import flowchart
from annoshift.questions.diagnose.figures import scanner as scanner_figures
from annoshift.questions.diagnose.prose import scanner, subgroups, tables
from annoshift.questions.diagnose.prose.advice import steps
from annoshift.questions.diagnose.prose.answer import below_the_brief
from annoshift.questions.diagnose.prose.flowchart import route, tree
from annoshift.questions.diagnose.prose.readings import assumptions, rivals
from annoshift.questions.diagnose.prose.reread_tables import second_tables
from annoshift.questions.diagnose.prose.terms import Terms, correction, outcome
from annoshift.report.model import Report
from annoshift.report.page import MOST_BYTES, Picture, fill, main_picture, picture, summary
from annoshift.util.words import short

_MOST_IN_FULL = 20  # of many domains; the others get their summary alone
_MOST_SHORTCUTS = 12
_LINK_BYTES = 200  # for the links to one domain


class _Section(NamedTuple):
    id: str
    text: Markup


def listed(
    context: dict[str, Any], each: Mapping[str, Report[Result]], order: Sequence[str]
) -> dict[str, Any]:
    """The values of `many.html`. The comparisons are in the overview's order, and `order` is that of need."""
    ids = {name: f"domain-{at}" for at, name in enumerate(each, 1)}
    bare = fill("many.html", _linked(list(each), context, {}))
    room = MOST_BYTES - len(bare.encode()) - _LINK_BYTES * len(ids)
    sections: dict[str, _Section] = {}

    def add(name: str, /, **evidence: Any) -> bool:
        nonlocal room
        about = {"id": ids[name], "listed": context["listed"], "one": None}
        about |= {"title": short(name)} if context["listed"] == "findings" else {}
        text = fill("comparison.html", summary(each[name]) | about | evidence)
        growth = len(text.encode()) - (len(sections[name].text.encode()) if name in sections else 0)
        if growth > room:
            return False
        room, sections[name] = room - growth, _Section(ids[name], Markup(text))
        return True

    # Every comparison gets its summary, and then as many as there is room for get their evidence.
    for name in order:
        if not add(name):
            break
    for name in order[:_MOST_IN_FULL]:
        if not add(name, figure=main_picture(each[name]), one=details(each[name].result, charted=False)):
            break
    return _linked(list(each), context, sections)


def _linked(names: Sequence[str], context: dict[str, Any], sections: dict[str, _Section]) -> dict[str, Any]:
    links = [sections[name].id if name in sections else "" for name in names]
    return (
        context
        | {
            "sections": sections.values(),
            "links": [""] * (len(context["tables"][0].rows) - len(links))
            + links,  # the reference's row is first
            "shortcuts": [(own.id, short(name, 30)) for name, own in sections.items()][:_MOST_SHORTCUTS],
            "left_out": len(links) - len(sections),
        }
    )


def details(result: Result, *, charted: bool) -> dict[str, Any]:
    repeated, grading = (
        result.harmonised,
        [*tables.grading_tables(result), subgroups.table(result), scanner.conditional_table(result)],
    )
    return {
        "claims": below_the_brief(result),
        "grading": [*filter(None, grading), *second_tables(result)],
        "scanner": scanner.table(result),
        "images": _images(result),
        "reread": result.reread is not None,
        "subgroups": subgroups.after_the_questions(result),
        "diagnostics": tables.diagnostic_tables(result),
        "columns": tables.columns(Terms(result)),
        "path": _path(result),
        "flowchart": _flowchart(result) if charted else None,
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
