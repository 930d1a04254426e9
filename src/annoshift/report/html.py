"""A result as one offline page, and as a notebook shows it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from annoshift.core.result import FindingResults, ManyResults, Result, named
from annoshift.report.figures import flowchart, funnel
from annoshift.report.figures import scanner as scanner_figures
from annoshift.report.figures.gap import plot
from annoshift.report.frame import MOST_BYTES, Picture, fill, picture
from annoshift.report.prose import findings, repeat, rereads, scanner, side_by_side, subgroups, tables
from annoshift.report.prose.advice import steps
from annoshift.report.prose.answer import answer
from annoshift.report.prose.first_screen import brief
from annoshift.report.prose.many import ranked
from annoshift.report.prose.methods import methods
from annoshift.report.prose.questions import route, tree
from annoshift.report.prose.readings import assumptions, rivals
from annoshift.report.prose.reread_tables import second_tables
from annoshift.report.prose.terms import Terms, comparisons, correction, outcome, short
from annoshift.report.text import all_warnings

_MOST_IN_FULL = 20  # of many domains; the others get their summary alone
_MOST_SHORTCUTS = 12
_LINK_BYTES = 200  # for the links to one domain


class _Section(NamedTuple):
    id: str
    text: Markup


def render(result: Result | ManyResults | FindingResults, files: Sequence[str] = ()) -> str:
    """The page. With the `files` that a command was given it shows that command, and else the Python call."""
    many = isinstance(result, ManyResults)
    each = named(result)
    again = repeat.command(result.settings, files) if files else repeat.call(result.settings, many=many)
    context = _opening(result) | {
        "figure": _main(result),
        "warnings": all_warnings(result),
        "methods": findings.methods(result) if isinstance(result, FindingResults) else methods(result),
        "again": again if result.settings else "",
        "about": repeat.label_note(result.settings),
        "guesses": tables.guesses(result),
        "patients": any(map(scanner_figures.shows_patients, each.values())),
    }
    if isinstance(result, Result):
        return fill("two.html", context | {"one": _details(result, charted=True)})
    context |= {"overview": _overview(result), "funnel": None, "listed": "domains" if many else "findings"}
    if isinstance(result, ManyResults) and result.scatter:
        context["funnel"] = picture(funnel.draw(result), funnel.caption(result))
    ids = {name: f"domain-{at}" for at, name in enumerate(each, 1)}
    room = MOST_BYTES - len(_many(list(each), context, {}).encode()) - _LINK_BYTES * len(ids)
    return _many(list(each), context, _sections(result, ids, room))


def _overview(result: ManyResults | FindingResults) -> tables.Table:
    return tables.overview(result) if isinstance(result, ManyResults) else findings.overview(result)


def _many(names: Sequence[str], context: dict[str, Any], sections: dict[str, _Section]) -> str:
    links = [sections[name].id if name in sections else "" for name in names]
    shown = {
        "sections": sections.values(),
        "links": [""] * (len(context["overview"].rows) - len(links)) + links,  # the reference's row is first
        "shortcuts": [(own.id, short(name, 30)) for name, own in sections.items()][:_MOST_SHORTCUTS],
        "left_out": len(links) - len(sections),
    }
    return fill("many.html", context | shown)


def notebook(result: Result | ManyResults | FindingResults) -> str:
    """A fragment whose styles leave the rest of the notebook alone."""
    context = {
        "figure": _main(result),
        "warnings": all_warnings(result),
        "overview": None if isinstance(result, Result) else _overview(result),
        "one": _details(result, charted=False) if isinstance(result, Result) else None,
    }
    return fill("diagnosis_notebook.html", _opening(result) | context)


def _opening(result: Result | ManyResults | FindingResults) -> dict[str, Any]:
    if isinstance(result, FindingResults):
        terms = Terms(next(iter(result.findings.values())))
        title = f"{terms.b} against {terms.a}, finding by finding"
        return {
            "title": title,
            "verdict": "",
            "brief": findings.brief(result),
            "answer": findings.answer(result),
        }
    if isinstance(result, ManyResults):
        each = list(comparisons(result).values())
        title, verdict = f"{len(each)} domains against {Terms(each[0]).a}", ""
    else:
        title, verdict = f"{Terms(result).b} against {Terms(result).a}", outcome(result)
    return {"title": title, "verdict": verdict, "brief": brief(result), "answer": answer(result)}


def _sections(result: ManyResults | FindingResults, ids: dict[str, str], room: int) -> dict[str, _Section]:
    """Every comparison's summary, and then the evidence of as many as there is room for, in order of need."""
    about: dict[str, dict[str, str]] = {name: {"id": own, "listed": "domains"} for name, own in ids.items()}
    if isinstance(result, ManyResults):
        order = [(one.b.name, one) for one in ranked(result)]
    else:
        order = [(name, result.findings[name]) for name in side_by_side.ranked(result.findings)]
        for name, own in about.items():
            own |= {"title": short(name), "listed": "findings"}
    sections: dict[str, _Section] = {}

    def add(name: str, one: Result, /, **evidence: Any) -> bool:
        nonlocal room
        text = fill("comparison.html", _opening(one) | about[name] | {"one": None} | evidence)
        growth = len(text.encode()) - (len(sections[name].text.encode()) if name in sections else 0)
        if growth > room:
            return False
        room, sections[name] = room - growth, _Section(ids[name], Markup(text))
        return True

    for name, one in order:
        if not add(name, one):
            break
    for name, one in order[:_MOST_IN_FULL]:
        if not add(name, one, figure=_main(one), one=_details(one, charted=False)):
            break
    return sections


def _details(result: Result, *, charted: bool) -> dict[str, Any]:
    repeated, grading = (
        result.harmonised,
        [*tables.grading_tables(result), subgroups.table(result), scanner.conditional_table(result)],
    )
    return {
        "answer": answer(result)[:-1],
        "grading": [*filter(None, grading), *second_tables(result)],
        "scanner": scanner.table(result),
        "images": _images(result),
        "reread": rereads.of_reread(result),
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


def _main(result: Result | ManyResults | FindingResults) -> Picture:
    return picture(plot(result), tables.caption(result))
