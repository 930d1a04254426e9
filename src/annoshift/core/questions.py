"""The options of `raters` and `drift`: a few of their own, and those of `Settings` that they heed."""

# ruff: noqa: RUF009 (the defaults are descriptors)

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, ClassVar, Self

from annoshift.core import options as o
from annoshift.core.settings import OPTIONS, Settings
from annoshift.util.errors import InputError

# An option that isn't listed here is refused, so a new one can't be ignored unseen.
_HEEDED = (
    *("label", "group", "id", "features", "ignore", "score", "case_mix", "text"),
    *("cut", "positive", "order", "label_kind", "uncertain"),
    *("missing", "columns", "labels", "sheet", "encoding", "decimal"),
    *("encoder", "image_size", "colour", "patient_pattern", "cache"),
    *("same_instruments", "tolerance", "harmonise", "seed", "rules", "scheduler"),
    *("show_patients", "progress"),
)
_INSTEAD = {
    "weights": "It is about the graders of the cases at hand, and not a population. Leave the flag out, "
    "and name "
    "the column with --ignore.",
    "by": "Run it on each subgroup's rows.",
    "findings": "Run it once for each label.",
    **dict.fromkeys(("at", "reread"), "Give it to `annoshift diagnose`, with --time and --at."),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Question:
    """What the user said about one table. A subclass declares its own options, as `Settings` does."""

    settings: Settings

    command: ClassVar[str]
    reworded: ClassVar[Mapping[str, str]]  # options of `Settings` that need other help here

    @classmethod
    def options(cls) -> dict[str, o.Option[Any, Any]]:
        """Every option that the command takes, its own first."""
        shared = {name: OPTIONS[name] for name in OPTIONS if name in (*_HEEDED, *cls.reworded)}
        for name, words in cls.reworded.items():
            shared[name] = replace(shared[name], help=words)
            shared[name].name = name
        return {name: own for name, own in vars(cls).items() if isinstance(own, o.Option)} | shared

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        taken = cls.options()
        for name in sorted(keywords.keys() - taken.keys()):
            if name in OPTIONS:
                fix = _INSTEAD.get(name, "Leave it out.")
                raise InputError(f"`annoshift {cls.command}` can't use {OPTIONS[name].flag}. {fix}")
            close = "".join(f" Did you mean {word!r}?" for word in get_close_matches(name, taken, n=1))
            raise TypeError(f"{cls.command}() got an unexpected keyword argument {name!r}.{close}")
        shared = Settings(**{name: value for name, value in keywords.items() if name in OPTIONS})
        return cls(settings=shared, **{name: keywords[name] for name in keywords if name not in OPTIONS})

    @classmethod
    def as_flags(cls, recorded: Mapping[str, Any]) -> dict[str, Any]:
        """A result's settings, with the command's own under their flags' names and as those are typed."""
        options = cls.options()
        own = {
            options[name].flag[2:]: options[name].flag_values(recorded[name])[0]
            for name in recorded
            if name not in OPTIONS
        }
        return own | {name: value for name, value in recorded.items() if name in OPTIONS}

    @property
    def recorded(self) -> dict[str, Any]:
        """The keywords that repeat the run, as the user gave them."""
        given = vars(self)["_given"]
        lists = {name: list(value) for name, value in vars(self).items() if isinstance(value, tuple)}
        own = {name: lists.get(name, getattr(self, name)) for name in given if getattr(self, name)}
        return own | self.settings.recorded


@dataclass(frozen=True, kw_only=True, eq=False)
class WhichRater(Question):
    rater: o.Text = o.Text("columns", "COL", "in a table with a row for each rating, who gave it")
    raters: o.Names = o.Names("columns", "COLS", "in a table with a row for each case, each rater's column")

    command = "raters"
    reworded: ClassVar[Mapping[str, str]] = {
        "id": "the case: ratings with an equal id are of the same case",
        "show_patients": "name cases in warnings, and list those for a second look in the JSON and in MLflow",
        "reference": "the rater to compare with (default: the average rater)",
    }

    def __post_init__(self) -> None:
        if (self.rater is None) == (not self.raters):
            raise InputError(
                "Say how the table is laid out. With a row for each rating, give --rater COL and --label "
                "COL. With a column for each rater, give only --raters COL,COL,..."
            )
        if self.raters and self.settings.label:
            raise InputError("--raters already names the columns that hold the labels. Leave out --label.")


@dataclass(frozen=True, kw_only=True, eq=False)
class SinceWhen(Question):
    period: o.Choice = o.Choice(
        "dates",
        "day|week|month|quarter|year",
        "a point of the chart (default: as the dates and their number allow)",
    )

    command = "drift"
    reworded: ClassVar[Mapping[str, str]] = {
        "id": "a case's name, which is no input",
        "time": "the date on which each case was graded",
        "date_order": OPTIONS["date_order"].help,
        "blank": OPTIONS["blank"].help,  # for raters, a blank is a case that wasn't read
    }

    def __post_init__(self) -> None:
        if self.settings.time is None:
            raise InputError("Name the column that holds the dates, with --time.")
