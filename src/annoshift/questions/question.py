"""What the command line must know of a question. This imports nothing heavy, so `--help` is quick."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, ClassVar, Self

from annoshift.core import options as o
from annoshift.core.settings import OPTIONS, Settings
from annoshift.util.errors import InputError

if TYPE_CHECKING:
    from annoshift.report.model import Report

# An option that isn't listed here is refused by `OwnOptions`, so a new one can't be ignored unseen.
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
    "and name the column with --ignore.",
    "by": "Run it on each subgroup's rows.",
    "findings": "Run it once for each label.",
    **dict.fromkeys(("at", "reread"), "Give it to `annoshift diagnose`, with --time and --at."),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class OwnOptions:
    """What the user said about one table. A subclass declares its own options, as `Settings` does."""

    settings: Settings

    command: ClassVar[str]
    reworded: ClassVar[Mapping[str, str]]  # more options of `Settings`, or those that need other help here
    instead: ClassVar[Mapping[str, str]] = {}  # options that it refuses for a reason of its own

    @classmethod
    def options(cls) -> dict[str, o.Option[Any, Any]]:
        """Every option that the command takes, its own first."""
        taken = {*_HEEDED, *cls.reworded} - cls.instead.keys()
        shared = {name: OPTIONS[name] for name in OPTIONS if name in taken}
        for name, words in cls.reworded.items():
            shared[name] = replace(shared[name], help=words)
            shared[name].name = name
        return {name: own for name, own in vars(cls).items() if isinstance(own, o.Option)} | shared

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        taken = cls.options()
        for name in sorted(keywords.keys() - taken.keys()):
            if name in OPTIONS:
                fix = cls.instead.get(name) or _INSTEAD.get(name, "Leave it out.")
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


@dataclass(frozen=True)
class Done:
    """What a command that writes files, and no report, has to say."""

    text: str
    warnings: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Question:
    """A command. Its `run` takes the files, `progress`, and a keyword for each option and flag."""

    name: str
    place: int  # among the commands, in --help and the reference
    description: str
    examples: str
    run: Callable[..., Report[Any] | Done]
    usage: Sequence[str] = ("A B [MORE ...] --label COL", "ALL --domain COL --label COL")
    one_table: bool = False  # it takes one file, and not one or more
    files: str = ""  # their help, if they aren't domains
    options: Mapping[str, o.Option[Any, Any]] = field(default_factory=lambda: OPTIONS)  # shared with Python
    flags: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # its own, as argparse takes them
    needs: Mapping[str, str] = field(default_factory=dict)  # flags that only go with another, and that one
    fail_on: str = ""  # the help of --fail-on. Without it, there is no report and no flag for one
