"""What a report says, whichever question it answers. The terminal, the page and MLflow read only this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

from annoshift.core.domain import Guess
from annoshift.report import repeat
from annoshift.report.terms import lowered
from annoshift.tracking.runs import Run
from annoshift.util.words import quote, short

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Step = tuple[str, str]  # what to do next, and its command if it has one

POINTS = {"Points": "Percentage points: from 40% to 55% is 15 points."}
_MOST_GUESSES, _LONGEST_GUESS = 12, 300


@dataclass(frozen=True)
class Table:
    """`note` says how to read it. Without a `head`, each row is a name and its value."""

    title: str
    head: tuple[str, ...]
    rows: list[tuple[str, ...]]
    note: str = ""
    page_only: tuple[int, ...] = ()  # columns that a terminal has no room for


@dataclass(frozen=True)
class Brief:
    """What a clinician asks first: what differs, by how much, how sure that is, and what to do."""

    what: str
    size: str
    certainty: str
    action: str


@dataclass(frozen=True)
class Alarm:
    """Whether each level of --fail-on is met."""

    annotation: bool
    undecided: bool  # the data can't tell, whether or not grading is shown to differ elsewhere
    anything: bool
    where: str = ""  # they can't tell


class Noted(Protocol):
    """What every result has."""

    @property
    def warnings(self) -> Sequence[str]: ...
    @property
    def guesses(self) -> Sequence[Guess]: ...
    @property
    def settings(self) -> Mapping[str, Any]: ...


Answered = TypeVar("Answered", bound=Noted, covariant=True)


class Report(ABC, Generic[Answered]):
    """A question's subclass gives the abstract parts. Matplotlib is slow to load, so only `figure` may."""

    command: ClassVar[str]
    words: ClassVar[Mapping[str, str]]  # the page's glossary
    json_name: ClassVar[str] = "result.json"  # in MLflow

    def __init__(self, result: Answered) -> None:
        self.result = result

    @abstractmethod
    def title(self) -> str: ...

    def verdict(self) -> str:
        """A few words above the answer."""
        return ""

    @abstractmethod
    def brief(self) -> Brief: ...

    def answer(self) -> list[str]:
        """The lines that the terminal and the JSON start with. The last is the next step."""
        said = self.brief()
        return [said.what, said.size, said.certainty, f"Next: {lowered(said.action)}"]

    @abstractmethod
    def tables(self, most: int) -> Sequence[Table]:
        """The main one first. Any that could be endless has at `most` so many rows."""

    def private_tables(self, *, passed_on: bool) -> Sequence[Table]:
        """Those that name single cases. They are for the terminal, and `passed_on` only if the user asks."""
        return ()

    def remarks(self) -> Sequence[str]:
        """Paragraphs that the terminal shows after the tables."""
        return ()

    def rivals(self) -> Sequence[str]:
        """What else could explain the result."""
        return ()

    def assumptions(self) -> Sequence[str]:
        return ()

    def steps(self) -> Sequence[Step]:
        return ()

    @abstractmethod
    def methods(self) -> str:
        """A paragraph for a paper."""

    @abstractmethod
    def figure(self) -> Figure: ...

    @abstractmethod
    def caption(self) -> str:
        """How to read the figure; empty if it would show nothing, and is left off the page."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The JSON, in a shape that schema.json describes."""

    @abstractmethod
    def run(self) -> Run:
        """What MLflow gets, besides the settings and the report itself."""

    @abstractmethod
    def alarm(self) -> Alarm: ...

    def warnings(self) -> Sequence[str]:
        return self.result.warnings

    def guesses(self) -> list[str]:
        """What reading the files assumed, each with the flag that overrides it."""
        lines = [
            (f"Column {quote(guess.column)}: " if guess.column else "")
            + short(guess.assumed, _LONGEST_GUESS)
            + (f" To change that, use {short(guess.flag, _LONGEST_GUESS)}." if guess.flag else "")
            for guess in self.result.guesses[:_MOST_GUESSES]
        ]
        more = len(self.result.guesses) - len(lines)
        return lines + [f"And {more:,} more, which the JSON lists."] * (more > 0)

    def again(self, files: Sequence[str]) -> str:
        """What repeats the run: with the `files` that a command was given, that; and else the Python call."""
        settings = self.result.settings
        return repeat.command(settings, files, self.command) if files else repeat.call(settings, self.command)

    def page(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The page's template and its values. The usual one shows the tables, assumptions and steps."""
        return "page.html", context

    def notebook(self, context: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The same for a notebook, where the usual one shows the main table."""
        return "notebook.html", context
