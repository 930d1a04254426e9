"""What `raters` and `drift` share: each asks of one table, whose parts are raters or stretches of time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Protocol, TypeVar

from annoshift.core.domain import Guess, Notes
from annoshift.core.scale import Scale
from annoshift.questions.question import OwnOptions
from annoshift.report import repeat
from annoshift.report.json import SCHEMA
from annoshift.report.model import Noted, Report, Table


def about(asked: OwnOptions, notes: Notes) -> dict[str, Any]:
    """The fields that every result has."""
    distinct = dict.fromkeys(notes)
    guesses = (replace(note, column=note.column or None) for note in distinct if isinstance(note, Guess))
    return {
        "warnings": tuple(note for note in distinct if isinstance(note, str)),
        "guesses": tuple(guesses),
        "settings": asked.recorded,
    }


class OfOneTable(Noted, Protocol):
    @property
    def scale(self) -> Scale: ...
    @property
    def undecided(self) -> bool: ...
    @property
    def confidence_level(self) -> float: ...
    @property
    def subgroups(self) -> Mapping[str, Any]: ...


Answered = TypeVar("Answered", bound=OfOneTable)


class OneTableReport(Report[Answered]):
    asked: ClassVar[type[OwnOptions]]

    @abstractmethod
    def own_data(self) -> Mapping[str, Any]:
        """The keys of the JSON that only this question has."""

    def data(self) -> dict[str, Any]:
        result = self.result
        subgroups = {name: type(self)(own).data() for name, own in result.subgroups.items()}
        return {
            "schema": SCHEMA,
            "answer": self.answer(),
            "undecided": result.undecided,
            "unit": result.scale.unit,
            "labels": {"kind": result.scale.kind, "levels": result.scale.levels},
            "confidence_level": result.confidence_level,
            **self.own_data(),
            **({"subgroups": subgroups} if subgroups else {}),
            "warnings": result.warnings,
            "guesses": [asdict(guess) for guess in result.guesses],
            "settings": result.settings,
        }

    def details(self, most: int) -> Sequence[Table]:
        """The tables that a page on several findings or subgroups has for each."""
        return self.tables(most)

    def again(self, files: Sequence[str]) -> str:
        return self.repeating(self.result.settings, files)

    def repeating(self, settings: Mapping[str, Any], files: Sequence[str]) -> str:
        if not files:
            return repeat.call(settings, self.command, "table")
        return repeat.command(self.asked.as_flags(settings), files, self.command)

    def tags(self, *, found: bool) -> dict[str, str]:
        status = "detected" if found else "not_identifiable" if self.result.undecided else "not_detected"
        return {"kind": self.command, "annotation": status}
