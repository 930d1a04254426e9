"""The reports of `diagnose`: on two domains, on many, and on several findings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from annoshift.core.result import FindingResults, ManyResults, Result, named
from annoshift.questions.diagnose import json
from annoshift.questions.diagnose.metrics import diagnosis_metrics, diagnosis_tags
from annoshift.questions.diagnose.prose import (
    advice,
    findings,
    many,
    scanner,
    side_by_side,
    subgroups,
    tables,
)
from annoshift.questions.diagnose.prose.answer import answer, brief
from annoshift.questions.diagnose.prose.methods import methods, methods_of_many
from annoshift.questions.diagnose.prose.readings import assumptions, rivals
from annoshift.questions.diagnose.prose.reread_tables import second_tables
from annoshift.questions.diagnose.prose.terms import Terms, comparisons, correction, outcome
from annoshift.report import repeat
from annoshift.report.model import POINTS, Alarm, Brief, Report, Step, Table
from annoshift.report.terms import names
from annoshift.tracking.runs import Run
from annoshift.util.private import private, with_names
from annoshift.util.words import short, tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Diagnosed = TypeVar("Diagnosed", bound=Result | ManyResults | FindingResults)

_MOST_ANSWERS = 12
_MORE_IN_HTML = "The HTML report has each comparison's evidence, rival readings and assumptions."
_BARS = "Each bar spans the values that fit the data; a thick orange one marks a labelling gap."
_SIDE_BY_SIDE = f"{_BARS} To the right of zero, the second domain grades higher than the reference."


class _Diagnosis(Report[Diagnosed]):
    command, json_name = "diagnose", "diagnosis.json"
    words: ClassVar[Mapping[str, str]] = {
        "Domain": "One source of labelled cases: a hospital, a cohort or a grader.",
        "Case mix": "Which patients a domain sees, such as how many are severely ill.",
        "Pooling": "Using the domains' cases together, in one study or to train one model.",
        "Annotation shift": (
            "The domains would give different labels to the same case: their grading differs."
        ),
        "Prevalence shift": "The domains see different patients: their case mix differs.",
        "Acquisition shift": (
            "The same patient would get different measurements, as from another scanner or assay."
        ),
        "Labelling gap": "A domain's labels, minus those that the reference would give to the same cases.",
        "Bounds": (
            "The interval for that gap. It allows for chance, for case mix, and for how much the domains "
            "differ in other ways."
        ),
        "Severity": "How high a label a model expects for a case, from its measurements (the inputs).",
        **POINTS,
        "SD": "Standard deviation: how far a measurement typically lies from its mean.",
    }

    @property
    def parts(self) -> Mapping[str, Result]:
        """The comparisons that it lists, by their names as they are shown."""
        return {}

    def warnings(self) -> list[str]:
        of_parts = [f"{short(name)}: " + text for name, one in self.parts.items() for text in one.warnings]
        return [private(tidy(text), tidy(with_names(text))) for text in (*self.result.warnings, *of_parts)]

    def again(self, files: Sequence[str]) -> str:
        if not any(one.summarised for one in named(self.result).values()):
            return super().again(files)
        call = repeat.call(self.result.settings, "combine", "summaries")
        return repeat.command(self.result.settings, files, "combine") if files else call

    def alarm(self) -> Alarm:
        each = {name: (one, *one.subgroups.values()) for name, one in named(self.result).items()}
        every = [one for own in each.values() for one in own]
        undecided = [name for name, own in each.items() if any(one.undecided for one in own)]
        return Alarm(
            annotation=any(one.annotation.status == "detected" for one in every),
            undecided=bool(undecided),
            anything=any(one.verdict != "no_shift" for one in every),
            where=f" in {names(undecided)}" if undecided else "",
        )

    def _shows_patients(self) -> dict[str, bool]:
        from annoshift.questions.diagnose.figures.scanner import shows_patients

        return {"patients": any(map(shows_patients, named(self.result).values()))}

    def _listing(self, context: dict[str, Any], order: Sequence[str], **more: Any) -> dict[str, Any]:
        from annoshift.questions.diagnose.page import listed

        context |= self._shows_patients() | {"funnel": None} | more
        return listed(context, {name: TwoDomains(one) for name, one in self.parts.items()}, order)


class TwoDomains(_Diagnosis[Result]):
    def title(self) -> str:
        return f"{Terms(self.result).b} against {Terms(self.result).a}"

    def verdict(self) -> str:
        suggested = self.result.annotation.status == "detected" and not self.result.measured
        return outcome(self.result) + " (suggested)" * suggested

    def brief(self) -> Brief:
        return brief(self.result)

    def answer(self) -> list[str]:
        return answer(self.result)

    def tables(self, most: int) -> list[Table]:
        result = self.result
        shown = [*tables.grading_tables(result), subgroups.table(result), *second_tables(result)]
        shown += [scanner.conditional_table(result), scanner.table(result)]
        shown += [*tables.diagnostic_tables(result), tables.columns(Terms(result))]
        if result.harmonised:
            after = tables.inputs(Terms(result.harmonised))
            shown.append(replace(after, title=f"Inputs after {correction(result.harmonised)}", note=""))
        return list(filter(None, shown))

    def rivals(self) -> list[str]:
        return rivals(self.result)

    def assumptions(self) -> list[str]:
        return assumptions(self.result)

    def steps(self) -> list[Step]:
        return advice.steps(self.result)

    def methods(self) -> str:
        return methods(self.result)

    def figure(self) -> Figure:
        from annoshift.questions.diagnose.figures import gap

        if self.result.subgroups:
            return gap.of_each({"All cases": self.result, **self.result.subgroups}, "subgroup")
        return gap.of_two(Terms(self.result.final))

    def caption(self) -> str:
        if self.result.subgroups:
            return _SIDE_BY_SIDE
        repeated = self.result.harmonised
        final = repeated or self.result
        paired, severity = final.evidence.paired, final.evidence.severity
        if paired and paired.confusion:
            left = "Cases off the diagonal are those on which the two disagree."
        elif severity and severity.curve_a and severity.curve_b:
            left = (
                "Cases are sorted into bands by how severe their inputs look. Graders who differ give lines "
                "that lie apart, but case mix or a scanner offset can part them too."
            )
        else:
            left = "Each domain's labels, with their intervals."
        after = f" This is after {correction(repeated)}." if repeated else ""
        return f"{left} {_BARS}{after}" if final.bounds else left + after

    def data(self) -> dict[str, Any]:
        return json.of_two(self.result)

    def run(self) -> Run:
        return _run(f"{self.result.b.name} against {self.result.a.name}", self.result)

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        from annoshift.questions.diagnose.page import details

        return "two.html", context | self._shows_patients() | {"one": details(self.result, charted=True)}

    def notebook(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        from annoshift.questions.diagnose.page import details

        return "diagnosis_notebook.html", context | {"one": details(self.result, charted=False)}


class ManyDomains(_Diagnosis[ManyResults]):
    @cached_property
    def parts(self) -> dict[str, Result]:
        return comparisons(self.result)

    def title(self) -> str:
        return f"{len(self.parts)} domains against {Terms(next(iter(self.parts.values()))).a}"

    def brief(self) -> Brief:
        return many.brief(self.result)

    def tables(self, most: int) -> list[Table]:
        return [tables.overview(self.result)]

    def remarks(self) -> list[str]:
        notable = [one for one in self.parts.values() if one.verdict != "no_shift"]
        notable.sort(key=lambda one: one.annotation.status != "detected")
        each = ["\n  ".join([Terms(one).b, *answer(one)[:-1]]) for one in notable[:_MOST_ANSWERS]]
        return [*each, _MORE_IN_HTML]

    def steps(self) -> list[Step]:
        return advice.steps_of_many(self.result)

    def methods(self) -> str:
        return methods_of_many(self.result)

    def figure(self) -> Figure:
        from annoshift.questions.diagnose.figures import gap

        return gap.forest(self.result)

    def caption(self) -> str:
        each = list(self.parts.values())
        if not any(one.bounds for one in each):
            return (
                "No labelling gap can be estimated, so these are the labels as given, with their intervals. "
                "They can differ by case mix as well as by grading."
            )
        way = "grades higher" if each[0].scale.ordered else "uses the class more"
        return f"{_BARS} To the right of zero, a domain {way}."

    def data(self) -> dict[str, Any]:
        return json.of_many(self.result, self.answer())

    def run(self) -> Run:
        children = [_run(*own) for own in self.result.comparisons.items()]
        name = f"domains against {self.result.reference or 'the rest'}"
        return Run(name, tags={"kind": "comparisons"}, children=children)

    def again(self, files: Sequence[str]) -> str:
        if files or any(one.summarised for one in self.parts.values()):
            return super().again(files)
        return repeat.call(self.result.settings, many=True)

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        from annoshift.questions.diagnose.figures import funnel
        from annoshift.report.page import picture

        result = self.result
        scatter = picture(funnel.draw(result), funnel.caption(result)) if result.scatter else None
        order = [one.b.name for one in many.ranked(result)]
        return "many.html", self._listing(context, order, listed="domains", funnel=scatter)


class SeveralFindings(_Diagnosis[FindingResults]):
    @property
    def parts(self) -> Mapping[str, Result]:
        return self.result.findings

    def title(self) -> str:
        return f"{TwoDomains(next(iter(self.parts.values()))).title()}, finding by finding"

    def brief(self) -> Brief:
        return findings.brief(self.result)

    def tables(self, most: int) -> list[Table]:
        return [findings.overview(self.result)]

    def remarks(self) -> list[str]:
        return [_MORE_IN_HTML]

    def steps(self) -> list[Step]:
        return advice.steps_of_findings(self.result)

    def methods(self) -> str:
        return findings.methods(self.result)

    def figure(self) -> Figure:
        from annoshift.questions.diagnose.figures import gap

        return gap.of_each(self.parts, "finding")

    def caption(self) -> str:
        return _SIDE_BY_SIDE

    def data(self) -> dict[str, Any]:
        return json.of_findings(self.result, self.answer())

    def run(self) -> Run:
        children = [_run(*own) for own in self.parts.items()]
        return Run(f"{len(children)} findings", tags={"kind": "findings"}, children=children)

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return "many.html", self._listing(context, side_by_side.ranked(self.parts), listed="findings")


def _run(name: str, result: Result) -> Run:
    """Each subgroup gets a child run."""
    tags = {"kind": "diagnosis", **diagnosis_tags(result)}
    sides = {"domain_a": result.a.name, "domain_b": result.b.name}
    within = [_run(*own) for own in result.subgroups.items()]
    return Run(name, sides, diagnosis_metrics(result), tags, children=within)
