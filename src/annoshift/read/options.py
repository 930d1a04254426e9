"""What the user said about their data, in one form whether it came from Python or from flags."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, get_args

from annoshift.core.domain import LabelKind
from annoshift.read import limits
from annoshift.read.tables.cells import Mark
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, name_key, quote

_LISTS = ("features", "ignore", "positive", "order", "case_mix", "missing", "names", "columns")
_MARKS: dict[str, Mark] = {"point": ".", ".": ".", "comma": ",", ",": ","}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `load`; docs/reference.md describes each."""

    label: str | None = None
    label_b: str | None = None
    domain: str | None = None
    reference: str | None = None
    group: str | None = None
    id: str | None = None
    score: str | None = None
    standard: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    case_mix: tuple[str, ...] = ()
    cut: str | None = None
    cut_b: str | None = None
    positive: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    label_kind: str | None = None
    missing: tuple[str, ...] = ()
    paired: bool = False
    names: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    labels: str | None = None
    labels_b: str | None = None
    sheet: str | None = None
    sheet_b: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    encoder: str | None = None
    image_size: str | None = None
    patient_pattern: str | None = None
    cache: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        if unknown := given.keys() - {field.name for field in fields(cls)}:
            raise TypeError(f"unexpected keyword {listing(sorted(unknown))}")
        values: dict[str, Any] = {}
        for name, value in given.items():
            if name == "paired":
                values[name] = bool(value)
            elif value is not None:
                values[name] = _strings(value) if name in _LISTS else _string(name, value)
        return cls(**values)

    def __post_init__(self) -> None:
        if self.label_kind not in (None, *get_args(LabelKind)):
            raise InputError(
                f"--label-kind is {quote(self.label_kind)}. Use one of {listing(get_args(LabelKind))}."
            )
        if self.decimal not in (None, *_MARKS):
            raise InputError(f"--decimal is {quote(self.decimal)}. Use 'point' or 'comma'.")
        if self.features and self.ignore:
            raise InputError("--features and --ignore both choose the input columns. Give only one.")
        if self.positive and (self.order or self.cut is not None):
            raise InputError("--positive already says which labels count. Leave out --order and --cut.")
        if self.label_kind not in (None, "binary") and (self.positive or self.cut or self.cut_b):
            raise InputError(
                f"--cut and --positive make a binary label. Leave out --label-kind {self.label_kind}."
            )
        sizes = limits.IMAGE_SIZES
        if self.image_size is not None and self.image_size not in map(str, sizes):
            raise InputError(
                f"--image-size is {quote(self.image_size)}. Give a whole number from {sizes[0]} to "
                f"{sizes[-1]}."
            )

    @property
    def side(self) -> int | None:
        return None if self.image_size is None else int(self.image_size)

    @property
    def asks_for_images(self) -> bool:
        return bool(self.encoder or self.image_size or self.patient_pattern)

    @property
    def mark(self) -> Mark | None:
        return _MARKS.get(self.decimal or "")

    @property
    def declared_labels(self) -> tuple[str, ...]:
        """Those that a flag names, which are labels even if they look like a gap, as NA does."""
        return (*self.order, *self.positive)

    def missing_in(self, column: str) -> frozenset[str]:
        """The extra spellings of "missing" in one column: `VALUE` holds for all, `COLUMN=VALUE` for one."""
        entries = (entry.rpartition("=") for entry in self.missing)
        return frozenset(
            fold(value) for name, _, value in entries if not name or name_key(name) == name_key(column)
        )


def _string(name: str, value: Any) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise InputError(f"{name}= takes one name or value. To pass arrays, use annoshift.Domain.")
    return str(value)


def _parts(text: str) -> list[str]:
    """By commas. As in CSV, double quotes keep a comma within one part."""
    quoted = text.lstrip().startswith('"') or ',"' in text.replace(" ", "")
    return (
        next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True)) if quoted else text.split(",")
    )


def _strings(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={item}" for name, items in value.items() for item in _strings(items))
    if isinstance(value, str):
        return tuple(part.strip() for part in _parts(value) if part.strip())
    return tuple(map(str, value)) if isinstance(value, Iterable) else (str(value),)
