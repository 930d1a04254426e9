"""The kinds of option. Each knows how a value is checked, typed as a flag, and recorded in a result.

An option is a descriptor on `Settings`: it is set to what the user gave, and reads back in one checked form.
"""

from __future__ import annotations

import csv
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Generic, Literal, TypeVar

from annoshift.core.rules import Rules
from annoshift.util.errors import InputError
from annoshift.util.progress import Progress, silent
from annoshift.util.words import listing, quote

Given = TypeVar("Given")
Checked = TypeVar("Checked")

IN_MEMORY = "<table>"  # stands for a DataFrame among a result's settings


@dataclass
class Option(Generic[Given, Checked]):
    """A keyword of `diagnose`, and its flag."""

    section: str  # of --help; empty if there is no flag
    value_name: str  # in --help; empty for a switch
    help: str
    default: Any = None
    recorded: bool = True  # among a result's settings, since it may bear on the result

    repeated: ClassVar[Literal["refused", "joined", "listed", "last"]] = "refused"  # a flag given twice
    from_flag: ClassVar[Callable[[str], Any]] = str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, settings: Any, owner: type) -> Checked:
        return self.default if settings is None else vars(settings)[self.name]

    def __set__(self, settings: Any, value: Given) -> None:
        vars(settings)[self.name] = self.check(value)
        vars(settings).setdefault("_given", {})[self.name] = value

    @property
    def flag(self) -> str:
        return f"--{'no-' * (self.default is True)}{self.name.replace('_', '-')}"

    def check(self, value: Given) -> Checked:
        raise NotImplementedError

    def record(self, value: Given) -> Any:
        """What a result's settings hold for it; None leaves it out."""
        return value

    def flag_values(self, recorded: Any) -> list[str]:
        """The inverse of `from_flag`, for each time that the flag must be given."""
        return [str(recorded)]


class Text(Option[str | float | os.PathLike[str] | None, str | None]):
    """One name, path or value."""

    def check(self, value: Any) -> str | None:
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise InputError(f"{self.name}= takes one name or value. To pass arrays, use annoshift.Domain.")
        return None if value is None else str(value)


class Choice(Text):
    """One of the words in its `value_name`, which bars divide."""

    def check(self, value: Any) -> str | None:
        word, words = super().check(value), self.value_name.split("|")
        if word and word not in words:
            raise InputError(f"{self.flag} is {quote(word)}. Use one of {listing(words)}.")
        return word or None


class Address(Text):
    repeated = "last"


class Folder(Text):
    """A path, or False for none."""

    def record(self, value: Any) -> Any:
        return "off" if value is False else value


class Network(Text):
    def check(self, value: Any) -> str | None:
        if not isinstance(value, str | os.PathLike | None):
            raise InputError(
                f"{self.name}= takes a name or a file's path. For a network of your own, pass its embeddings."
            )
        return super().check(value)


class Names(Option[str | float | Iterable[Any] | None, tuple[str, ...]]):
    """A list, or text that commas divide. As in CSV, double quotes keep a comma within one name."""

    repeated = "joined"

    def check(self, value: Any) -> tuple[str, ...]:
        return names_in(value)

    def record(self, value: Any) -> Any:
        return None if isinstance(value, tuple) and not value else value

    def flag_values(self, recorded: Any) -> list[str]:
        if not isinstance(recorded, list | dict):
            return [str(recorded)]
        return [",".join('"' + n.replace('"', '""') + '"' if "," in n else n for n in names_in(recorded))]


def names_in(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={item}" for name, items in value.items() for item in names_in(items))
    if isinstance(value, str):
        quoted = value.lstrip().startswith('"') or ',"' in value.replace(" ", "")
        line = " ".join(value.splitlines())
        parts = next(csv.reader([line], skipinitialspace=True)) if quoted else value.split(",")
        return tuple(part.strip() for part in parts if part.strip())
    if value is None:
        return ()
    return tuple(map(str, value)) if isinstance(value, Iterable) else (str(value),)


class Tables(Option[Any, Sequence[Any]]):
    """Paths or DataFrames, one or several. A command line's empty value is none."""

    repeated = "listed"

    def check(self, value: Any) -> Sequence[Any]:
        several = value if isinstance(value, list | tuple) else [value]
        return [item for item in several if item is not None and not (isinstance(item, str) and not item)]

    def record(self, value: Any) -> list[str] | None:
        paths = (item if isinstance(item, str | os.PathLike) else IN_MEMORY for item in self.check(value))
        return [os.fspath(path) for path in paths] or None

    def flag_values(self, recorded: list[str]) -> list[str]:
        return recorded


class Switch(Option[bool, bool]):
    """One that is on by default has a flag that starts with --no."""

    def check(self, value: bool) -> bool:
        return bool(value)

    def record(self, value: bool) -> bool | None:
        return bool(value) if value or self.default else None


class Seed(Option[int, int]):
    repeated, from_flag = "last", int

    def check(self, value: int) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= value < 2**32:
            raise InputError(f"The seed is {value!r}. Give a whole number from 0 to {2**32 - 1}.")
        return int(value)

    record = check


class GapSize(Option[float | None, float | None]):
    repeated, from_flag = "last", float

    def check(self, value: float | None) -> float | None:
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < value < math.inf:
            raise InputError(f"{self.flag} is {value!r}. Give a number above 0, such as 0.05 for 5 points.")
        return float(value)

    record = check


class Pixels(Option[int | str | None, int | None]):
    sizes = range(32, 513)

    def check(self, value: int | str | None) -> int | None:
        if value is not None and str(value) not in map(str, self.sizes):
            least, most = self.sizes[0], self.sizes[-1]
            raise InputError(f"{self.flag} is {quote(value)}. Give a whole number from {least} to {most}.")
        return None if value is None else int(value)


class Thresholds(Option[Rules | str | None, Rules]):
    """`Rules`, or as a flag has them, NAME=NUMBER by commas."""

    repeated = "joined"

    def check(self, value: Rules | str | None) -> Rules:
        if not isinstance(value, Rules | str | None):
            raise InputError("`rules` must be an annoshift.Rules, such as Rules(gap_margin=0.1).")
        if isinstance(value, Rules):
            return value
        known, values = {field.name: type(field.default) for field in fields(Rules)}, {}
        for entry in names_in(value):
            name, _, number = (part.strip() for part in entry.partition("="))
            if name not in known:
                raise InputError(
                    f"--rules has no rule {name!r}. Write NAME=NUMBER, with one of: {', '.join(known)}."
                )
            try:
                values[name] = (int if known[name] is int else float)(number)
            except ValueError:
                raise InputError(f"--rules gives {name} the value {number!r}. Write {name}=NUMBER.") from None
        return Rules(**values)  # type: ignore[arg-type]

    def record(self, value: Rules | str | None) -> dict[str, float]:
        return asdict(self.check(value))

    def flag_values(self, recorded: Mapping[str, float]) -> list[str]:
        return [",".join(f"{rule}={number}" for rule, number in recorded.items())]


class Callback(Option[Progress | None, Progress]):
    def check(self, value: Progress | None) -> Progress:
        return value or silent
