"""A result for each finding or subgroup, for `raters` and `drift`. Together they err as often as one."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.rules import bonferroni
from annoshift.core.settings import Settings
from annoshift.questions.one_table import Answered, OneTableReport
from annoshift.read.images.cache import kept_for_a_run
from annoshift.report.json import SCHEMA
from annoshift.report.model import Alarm, Brief, Report
from annoshift.report.terms import confidence, joined, lowered, names
from annoshift.tracking.runs import Run, known
from annoshift.util.errors import InputError
from annoshift.util.progress import Counted
from annoshift.util.words import count, natural, quote, short

_MOST_WORDED, _MOST_DETAILED, _DETAILED_ROWS = 3, 50, 600


@dataclass(frozen=True)
class ByFinding(Generic[Answered]):
    """A result under each finding's name. A finding's own warnings are with it."""

    findings: Mapping[str, Answered]
    warnings: tuple[str, ...] = ()
    guesses: tuple[Guess, ...] = field(default=(), repr=False, compare=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)


def for_findings(
    each: Mapping[str, Settings], answer: Callable[[Settings], Any], notes: Notes
) -> dict[str, Any]:
    """Each finding's result. Their guesses, and the warnings that all have, move to `notes`."""
    results: dict[str, Any] = {}
    with kept_for_a_run():  # so that images are embedded once
        for name, settings in each.items():
            settings.progress(Counted("Comparing the findings", len(results), len(each)))
            try:
                results[name] = answer(settings)
            except InputError as error:
                raise InputError(f"For the finding {quote(name)}: {error}") from None
    first, *others = results.values()
    common = [text for text in first.warnings if all(text in one.warnings for one in others)]
    notes += [*common, *(guess for one in results.values() for guess in one.guesses)]
    return {
        name: replace(one, warnings=tuple(text for text in one.warnings if text not in common), guesses=())
        for name, one in results.items()
    }


def with_subgroups(
    subgroups: NDArray[Any] | None,
    answer: Callable[[Ints | None, Settings, Notes], Any],
    settings: Settings,
    notes: Notes,
) -> Any:
    """The result for all rows, which `answer` gets as None, with one for each of the rows' `subgroups`."""
    if subgroups is None:
        return answer(None, settings, notes)
    found = sorted(set(subgroups) - {None}, key=natural)
    settings = replace(settings, rules=bonferroni(settings.rules, len(found) + 1))
    whole, each = answer(None, settings, notes), {}
    for name in found:
        own: Notes = []
        try:
            one = answer(np.flatnonzero(subgroups == name), settings, own)
        except InputError as error:
            notes.append(f"There is no result for {quote(name)} of {quote(settings.by)}. {error}")
            continue
        warnings = (note for note in dict.fromkeys(own) if isinstance(note, str) and note not in notes)
        each[name] = replace(one, warnings=tuple(warnings))
    return replace(whole, subgroups=each)


class SeveralReports(Report[Any], Generic[Answered]):
    """Of a `ByFinding`, or of a result that has subgroups. A subclass gives the overview and the figure."""

    @abstractmethod
    def report_of(self, result: Answered) -> OneTableReport[Answered]: ...

    @cached_property
    def by_finding(self) -> Mapping[str, Answered]:
        """Empty if there is only one label."""
        return self.result.findings if isinstance(self.result, ByFinding) else {}

    @cached_property
    def parts(self) -> dict[str, OneTableReport[Answered]]:
        """The report of each finding and subgroup, by what it is called."""
        by, parts = self.result.settings.get("by"), {}
        for name, whole in (self.by_finding or {"all cases": self.result}).items():
            parts[name] = self.report_of(whole)
            for value, one in whole.subgroups.items():
                parts[f"{name} with " * bool(self.by_finding) + f"{by} {value}"] = self.report_of(one)
        return parts

    @property
    def noun(self) -> str:
        return "comparison" if self.result.settings.get("by") else "finding"

    @cached_property
    def found(self) -> list[str]:
        return [name for name, own in self.parts.items() if own.alarm().annotation]

    @cached_property
    def undecided(self) -> list[str]:
        return [name for name, own in self.parts.items() if own.alarm().undecided and name not in self.found]

    @property
    def leading(self) -> list[str]:
        """The parts that the answer is about."""
        return self.found or self.undecided or list(self.parts)

    @property
    def first(self) -> OneTableReport[Answered]:
        return self.parts[self.leading[0]]

    def title(self) -> str:
        ways = ["finding"] * bool(self.by_finding) + ["subgroup"] * (self.noun != "finding")
        return f"{next(iter(self.parts.values())).title()}, by {' and '.join(ways)}"

    def verdict(self) -> str:
        return "Can't tell" if self.undecided and not self.found else self.first.verdict()

    def claim(self) -> str:
        """What was found in the leading parts, to be followed by which they are."""
        return self.verdict()

    def sizes(self) -> list[str]:
        """Sentences on how large the differences are, or may be."""
        worded = self.leading[: _MOST_WORDED if self.found else 1]
        return [f"For {short(name)}, {lowered(self.parts[name].brief().size)}" for name in worded]

    def brief(self) -> Brief:
        level = self.result.settings["rules"]["confidence_level"]  # of all the parts together
        first, *_ = self.leading
        results: dict[str, Any] = {name: self.parts[name].result for name in self.leading}
        said = {
            name: self.report_of(replace(own, confidence_level=level)).brief()
            for name, own in results.items()
        }
        certainty, action = said[first].certainty, said[first].action
        if any(own.certainty != certainty for own in said.values()):
            certainty = f"For {short(first)}, {lowered(certainty)}"
        if len(alike := [name for name in said if said[name].action == action]) < len(self.parts):
            action = f"For {names(alike)}, {lowered(action)}"
        allowance = f"The intervals allow for the number of {self.noun}s."
        return Brief(self.headline(), joined(*self.sizes()), joined(certainty, allowance), action)

    def headline(self) -> str:
        total, open_ = count(len(self.parts), self.noun), self.undecided
        if self.found:
            rest = f"The data can't tell for {names(open_)}." * bool(open_)
            return joined(f"{self.claim()} for {len(self.found):,} of {total}: {names(self.found)}.", rest)
        if open_:
            where = f"{len(open_):,} of {total}: {names(open_)}"
            return f"No difference is shown, but one isn't ruled out for {where}."
        return f"{self.claim()} for each of {total}."

    def assumptions(self) -> list[str]:
        found = [text for own in self.parts.values() for text in own.assumptions()]
        subgroups = "A gap that is shown in one subgroup and not in another needn't differ between them."
        return [*dict.fromkeys(found), *[subgroups] * (self.noun != "finding")]

    def remarks(self) -> list[str]:
        return [f"The page (--html) and the JSON (--json) have each {self.noun}'s own tables."]

    def methods(self) -> str:
        level = confidence(self.result.settings["rules"]["confidence_level"])
        made = f"{count(len(self.parts), self.noun)} ({names(self.parts, 50)})"
        return (
            f"We made this analysis for each of {made}, at a joint level of {level} by Bonferroni's "
            f"correction. The counts and level below are for {short(self.leading[0])}. {self.first.methods()}"
        )

    def warnings(self) -> list[str]:
        """A warning that differs between the parts only in its numbers is given once."""
        alike: dict[str, dict[str, str]] = {}
        for name, own in self.parts.items():
            for text in () if own.result is self.result else own.result.warnings:
                alike.setdefault(re.sub(r"'.*?'|\d[\d,]*|s\b", "", text), {})[name] = text
        lines = list(self.result.warnings)
        for texts in alike.values():
            first, *others = texts
            lines.append(
                f"For {short(first)}: {texts[first]}" + f" Likewise for {names(others)}." * bool(others)
            )
        return lines

    def data(self) -> dict[str, Any]:
        if not self.by_finding:
            return self.report_of(self.result).data() | {"answer": self.answer()}
        return {
            "schema": SCHEMA,
            "answer": self.answer(),
            "findings": {name: self.parts[name].data() for name in self.by_finding},
            "warnings": self.result.warnings,
            "guesses": [asdict(guess) for guess in self.result.guesses],
            "settings": self.result.settings,
        }

    def run(self) -> Run:
        """Each part gets a child run, with none of its own."""
        children = [replace(own.run(), name=name, children=()) for name, own in self.parts.items()]
        status = "detected" if self.found else "not_identifiable" if self.undecided else "not_detected"
        return Run(
            f"{self.command}: {count(len(children), self.noun)}",
            metrics=known(comparisons=len(children), detected=len(self.found), undecided=len(self.undecided)),
            tags={"kind": f"{self.command}_{self.noun}s", "annotation": status},
            children=children,
        )

    def alarm(self) -> Alarm:
        anything = any(own.alarm().anything for own in self.parts.values())
        return Alarm(bool(self.found), bool(self.undecided), anything, f" for {names(self.undecided)}")

    def again(self, files: Sequence[str]) -> str:
        return self.first.repeating(self.result.settings, files)

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """After the overview come the parts' own tables, those of the leading parts first."""
        shown = list(dict.fromkeys([*self.leading, *self.parts]))[:_MOST_DETAILED]
        details = [
            replace(table, title=f"{table.title}, for {short(name)}")
            for name in shown
            for table in self.parts[name].details(_DETAILED_ROWS // max(len(shown), 2))
        ]
        return super().page(context | {"tables": [*context["tables"], *details]})
