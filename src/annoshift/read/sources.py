"""Whatever the user passed, to one named table for each domain, the reference first."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Domain, Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.dates import Days, read_dates, stretch_names
from annoshift.read.images.folders import read_folder
from annoshift.read.images.paths import PATH_COLUMNS, absolute
from annoshift.read.infer.patients import with_patients
from annoshift.read.tables.cells import as_keys
from annoshift.read.tables.files import open_table, read_embeddings
from annoshift.read.tables.grid import RawTable
from annoshift.read.tables.typed import as_frame, is_parquet_folder, read_parquet_folder, typed_table
from annoshift.read.uncertain import Policy, policy_for
from annoshift.util.errors import InputError
from annoshift.util.words import (
    count,
    fold,
    listing,
    name_key,
    name_keys,
    natural,
    printable,
    quote,
    tidy,
    typed,
)

_BESIDE_EMBEDDINGS = (".csv", ".tsv", ".xlsx", ".parquet")


@dataclass(frozen=True, eq=False)
class Source:
    """One domain's table, not yet interpreted."""

    name: str
    table: RawTable
    given: Mapping[str, pd.Series] = field(default_factory=dict)  # roles that aren't columns
    inputs: tuple[str, ...] | None = None  # the default inputs, where they aren't all the other columns
    home: Path = Path()  # where the paths in it start
    is_folder: bool = False
    policy: Policy | None = None  # for its labels; None until that is settled
    patients: str | None = None  # without --group, the column that names them: "" for none, None if unsettled
    aside: Mapping[str, str] = field(default_factory=dict)  # columns that are no inputs, by what they hold

    def take(self, rows: Ints) -> Source:
        given = {role: values.iloc[rows] for role, values in self.given.items()}
        return replace(self, table=self.table.take(rows), given=given)

    def having(self, **roles: Sequence[Any] | None) -> Source:
        """With more roles given, a value for each row."""
        more = {role: pd.Series(values, name=role, dtype=object) for role, values in roles.items() if values}
        return replace(self, given={**self.given, **more})

    @cached_property
    def names(self) -> list[str]:
        """The column names, made unique."""
        seen: Counter[str] = Counter()
        names = []
        for column in self.table.frame.columns.tolist():
            name = tidy(" ".join(map(str, column)) if isinstance(column, tuple) else column)
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    @cached_property
    def keys(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(name_keys(self.names))}

    def find(self, name: str) -> int | None:
        return self.keys.get(tidy(name), self.keys.get(name_key(name)))

    def positions(self, names: Iterable[str | None]) -> set[int]:
        """Of those of the named columns that it has. A column of lists stands for all its items."""
        given = [name for name in names if name is not None]
        items = {at for name in given for at in self._lists.get(name_key(name), ())}
        return items | {position for position in map(self.find, given) if position is not None}

    @cached_property
    def _lists(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            if item := re.fullmatch(r"(.+)\[\d+\]", name):
                found.setdefault(name_key(item[1]), []).append(position)
        return found

    def column(self, name: str, flag: str) -> pd.Series:
        """The column that a flag names. It may be a level of the index."""
        frame = self.table.frame
        position = self.find(name)
        if position is None:
            for level, level_name in enumerate(frame.index.names):
                if level_name is not None and name_key(level_name) == name_key(name):
                    return pd.Series(frame.index.get_level_values(level), name=name)
            raise self.lacks(name, flag)
        if f"{self.names[position]} (2)" in self.names:
            raise InputError(f"{self.table.origin} has two columns named {quote(name)} ({flag}). Rename one.")
        return frame.iloc[:, position]

    def lacks(self, name: str, flag: str) -> InputError:
        start = f"{self.table.origin} has no column {quote(name)} ({flag})."
        if not self.table.has_header:
            return InputError(
                f"{start} It has no header, so name its {len(self.names)} columns with --columns, or give "
                "the column's number."
            )
        close = get_close_matches(name_key(name), self.keys, n=1)
        hint = f"Did you mean {quote(self.names[self.keys[close[0]]])}? " if close else ""
        return InputError(f"{start} {hint}Its columns are {listing(self.names, 20)}.")


@dataclass(frozen=True, eq=False)
class Opened:
    """Two or more domains, the reference first, as far as reading is the same for any label."""

    sources: list[Source]
    notes: Notes


def gather(a: Any, b: Any, settings: Settings, notes: Notes) -> list[Source]:
    """Two or more domains, the reference first. `a` may be all of them, `Opened` already."""
    opened = a if isinstance(a, Opened) else open_domains(a, b, settings)
    notes.extend(opened.notes)
    policy = policy_for(_manifest_labels(opened.sources, settings), settings, notes)
    return with_patients([replace(own, policy=own.policy or policy) for own in opened.sources], settings)


def open_domains(a: Any, b: Any, settings: Settings) -> Opened:
    (items, names), notes = _items(a, b), Notes()
    if len(items) > 1 and (flag := (settings.domain and "--domain") or (settings.at and "--at")):
        raise InputError(f"{flag} splits one table into domains. Give one table, or leave {flag} out.")
    _check_count(len(items), "The call")
    sources = [_open(item, index, settings, names and names[index]) for index, item in enumerate(items)]
    for source in sources:
        _check_rows(source, notes)
    if len(sources) == 1:
        sources = _divide(sources[0], settings, notes)
    elif not names:
        sources = _renamed(sources, _default_names(items, settings))
    if settings.names:
        sources = _renamed(sources, list(settings.names))
    if len({source.name for source in sources} - {""}) < len(sources):
        raise InputError(f"The domains are named {listing(s.name for s in sources)}. Give each its own name.")
    ordered = _reference_first(sources, settings.reference)
    for_b = settings.label_b, settings.cut_b, settings.sheet_b, settings.labels_b
    if ordered[0] is not sources[0] and not settings.domain and any(value is not None for value in for_b):
        raise InputError(
            f"With --reference {quote(ordered[0].name)}, which isn't the first domain, a flag that ends in "
            "-b could mean either side. Give the reference first."
        )
    return Opened(ordered, notes)


def _check_rows(source: Source, notes: Notes) -> None:
    notes.extend(source.table.notes)
    if not len(source.table.frame):
        raise InputError(f"{source.table.origin} has no rows. Export it again, with a row for each case.")


def _manifest_labels(sources: Sequence[Source], settings: Settings) -> list[pd.Series]:
    """Each domain's column of labels, if they all list image files."""
    columns = []
    for index, source in enumerate(sources):
        name = (index and settings.label_b) or settings.label
        if not (name and source.positions([name]) and source.positions(PATH_COLUMNS)):
            return []
        columns.append(source.column(name, "--label"))
    return columns


def open_one(item: Any, settings: Settings, notes: Notes) -> Source:
    """One table that holds all the raters or periods. `gather` also takes parts of it as domains."""
    source = _open(item, 0, settings, None)
    if source.is_folder:
        raise InputError(f"{source.table.origin} is a folder. Give a table, with a path column for images.")
    _check_rows(source, notes)
    return with_patients([source], settings)[0]


def _items(a: Any, b: Any) -> tuple[list[Any], list[str]]:
    if isinstance(a, Mapping | list | tuple):
        if b is not None or not a:
            raise InputError("Pass two tables, or one list or mapping that holds every domain's table.")
        return (list(a.values()), [tidy(name) for name in a]) if isinstance(a, Mapping) else (list(a), [])
    return [a] if b is None else [a, b], []


def _check_count(domains: int, what: str) -> None:
    if domains > limits.MAX_DOMAINS:
        raise InputError(
            f"{what} gives {domains:,} domains, and the limit is {limits.MAX_DOMAINS}. A domain is a site "
            "or a grader: check the column, or merge small domains."
        )


def _open(item: Any, index: int, settings: Settings, name: Any) -> Source:
    name = name or _letter(index)
    if isinstance(item, Source):
        return replace(item, name=name)
    if isinstance(item, Domain):
        return _from_arrays(item, name)
    if isinstance(item := as_frame(item), pd.DataFrame):
        return Source(name, typed_table(f"Table {name}", item))
    if not isinstance(item, str | PathLike):
        raise InputError(
            f"Domain {name} is a {type(item).__name__}. Pass a DataFrame, an Arrow table, a file's path, or "
            "annoshift.Domain(X, y)."
        )
    path = Path(item).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        if settings.labels_b if index else settings.labels:
            raise InputError(f"{path} is a folder, whose sub-folders name the labels. Leave --labels out.")
        if is_parquet_folder(path):
            return Source(name, read_parquet_folder(path), home=path.parent)
        return Source(name, *read_folder(path, settings), is_folder=True)
    if path.suffix.lower() == ".npy":
        return _from_embeddings(path, index, settings, name)
    if settings.labels_b if index else settings.labels:
        raise InputError(f"--labels goes with .npy embeddings, and {path} is a table. Did you mean --label?")
    return Source(name, _open_file(path, index, settings), home=path.parent)


def _letter(index: int) -> str:
    return chr(ord("A") + index) if index < 26 else f"domain {index + 1}"


def _open_file(path: Path, index: int, settings: Settings) -> RawTable:
    wanted = [name for name in (settings.label, settings.label_b) if name] or settings.findings
    wanted = [*wanted, *settings.boxes, *filter(None, [settings.masks])]
    sheet = (index and settings.sheet_b) or settings.sheet
    return open_table(path, wanted=wanted, columns=settings.columns, sheet=sheet, encoding=settings.encoding)


def _numbered(array: Any) -> pd.DataFrame:
    return pd.DataFrame(array, columns=[f"x{index}" for index in range(array.shape[1])], copy=False)


def _from_embeddings(path: Path, index: int, settings: Settings, name: str) -> Source:
    embeddings = _numbered(read_embeddings(path))
    named = settings.labels_b if index else settings.labels
    beside = [path.with_suffix(suffix) for suffix in _BESIDE_EMBEDDINGS if path.with_suffix(suffix).is_file()]
    if not named and len(beside) != 1:
        raise InputError(
            f"{path} holds no labels. Name a table with a row for each of its rows, with "
            f"{'--labels-b' if index else '--labels'}, or keep one such table beside it as {path.stem}.csv."
        )
    table = _open_file(Path(named) if named else beside[0], index, settings)
    if len(table.frame) != len(embeddings):
        raise InputError(
            f"{path} has {count(len(embeddings), 'row')}, but {table.origin} has {len(table.frame):,}. They "
            "are matched by position, so give a row of labels for each; write NA where there is no label."
        )
    frame = pd.concat([table.frame, embeddings.set_axis(table.frame.index)], axis=1)
    source = Source(name, replace(table, frame=frame))
    return replace(source, inputs=tuple(source.names[table.frame.shape[1] :]))


def _from_arrays(domain: Domain, name: str) -> Source:
    origin = f"Domain {domain.name or name}"
    arrays = {"label": domain.y, "group": domain.groups, "score": domain.scores, "id": domain.ids}
    given = {role: _vector(values, role, origin) for role, values in arrays.items() if values is not None}
    if "label" not in given:
        raise InputError(f"{origin} has no labels. Pass them as y.")
    X = as_frame(domain.X)
    frame = pd.DataFrame(index=range(len(given["label"]))) if X is None else _matrix(X, origin)
    for role, values in given.items():
        if len(values) != len(frame):
            raise InputError(
                f"{origin} has {count(len(frame), 'row')} but {count(len(values), role)}. Give one a row."
            )
    source = Source(name, RawTable(origin, frame), given)
    return source if isinstance(X, pd.DataFrame) else replace(source, inputs=tuple(source.names))


def _vector(values: Any, role: str, origin: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values.rename(role)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{origin} has {role}s of shape {array.shape}. Give one {role} for each row.")
    return pd.Series(array, name=role).infer_objects()


def _matrix(X: Any, origin: str) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return typed_table(origin, X).frame
    try:
        array = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
    except ValueError:
        raise InputError(f"{origin} has rows of different lengths in X. Give a 2-D array.") from None
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(
            f"{origin} needs X as a dense 2-D array of real numbers, or a DataFrame: a row a case."
        )
    array = array[:, None] if array.ndim == 1 else array
    limits.check_shape(origin, *array.shape)
    return _numbered(array)


def _default_names(items: list[Any], settings: Settings) -> list[str]:
    """Domains' own names or their files' names; failing those, whatever tells the files apart."""
    letters = [_letter(index) for index in range(len(items))]
    if all(isinstance(item, str | PathLike) for item in items):
        paths = [Path(item).absolute() for item in items]
        sheets = [settings.sheet or "", settings.sheet_b or ""]
        for names in ([_stem(p) for p in paths], [p.parent.name for p in paths], sheets):
            if len(set(map(tidy, names)) - {""}) == len(items):
                return names
        return letters
    own = [
        _stem(Path(i)) if isinstance(i, str | PathLike) else isinstance(i, Domain) and i.name for i in items
    ]
    return [name or letter for name, letter in zip(own, letters, strict=True)]


def _stem(path: Path) -> str:
    if path.expanduser().is_dir():
        return printable(absolute(path).name.removesuffix(".parquet"))
    return printable((path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path).stem)


def _renamed(sources: list[Source], names: list[str]) -> list[Source]:
    if len(names) != len(sources):
        raise InputError(
            f"--names gives {count(len(names), 'name')} for {len(sources)} domains. Give one each."
        )
    return [replace(source, name=tidy(name)) for source, name in zip(sources, names, strict=True)]


def _divide(source: Source, settings: Settings, notes: Notes) -> list[Source]:
    """One table's domains: the values of a column, or two graders' columns side by side."""
    if settings.domain:
        return _split(source, settings.domain, settings, notes)
    if settings.time:
        return _stretches(source, settings, notes)
    if source.is_folder:
        raise InputError(
            f"{source.table.origin} is only one folder. Give a second, or if its top folders are domains, "
            "add --domain site."
        )
    if settings.paired and settings.label and settings.label_b:
        rows = {} if settings.id else {"id": pd.Series(np.arange(len(source.table.frame)), name="id")}
        both = replace(source, given={**rows, **source.given})
        return _renamed([both, both], [settings.label, settings.label_b])
    raise InputError(
        f"{source.table.origin} is only one table. Give a second, or name the column that tells the domains "
        "apart with --domain. For two graders' columns in one table, use --label, --label-b and --paired."
    )


def _split(source: Source, column: str, settings: Settings, notes: Notes) -> list[Source]:
    where = f"Column {quote(column)} of {source.table.origin}"
    codes, names = divisions(source, column, "--domain", settings, notes)
    _check_count(len(names), where)
    if len(names) < 2:
        raise InputError(
            f"{where} names fewer than two domains, since blanks and the likes of ? and N/A are read as "
            "missing. Give --domain a column with two or more values."
        )
    return [replace(source.take(np.flatnonzero(codes == k)), name=name) for k, name in enumerate(names)]


def dates_of(source: Source, settings: Settings, notes: Notes) -> Days:
    """Each row's day by --time, or NaT."""
    time = str(settings.time)
    column = source.column(time, "--time")
    days = read_dates(column, source.table, settings.date_order, settings.missing_in(time), notes)
    if lost := int(np.isnat(days).sum()):
        notes.append(f"Left out {count(lost, 'row')} with no value in {quote(time)}.")
    return days


def _stretches(source: Source, settings: Settings, notes: Notes) -> list[Source]:
    """The stretches of time between the days of --at."""
    try:
        cuts = sorted(set(map(date.fromisoformat, settings.at or [""])))
    except ValueError:
        raise InputError(
            "Give the day from which to compare, such as --at 2025-07-01. `annoshift drift` finds such days."
        ) from None
    _check_count(len(cuts) + 1, "--at")
    days = dates_of(source, settings, notes)
    stretch = np.where(np.isnat(days), -1, np.searchsorted(np.array(cuts, days.dtype), days, "right"))
    each = {name: np.flatnonzero(stretch == k) for k, name in enumerate(stretch_names(cuts))}
    if empty := [name for name, rows in each.items() if not len(rows)]:
        raise InputError(f"{source.table.origin} has no case in {empty[0]}. Check --at.")
    return [replace(source.take(rows), name=name) for name, rows in each.items()]


def divisions(
    source: Source, column: str, flag: str, settings: Settings, notes: Notes
) -> tuple[Ints, list[str]]:
    """The names in a column of domains or raters, in order, and each row's place among them (−1 for none).

    Spellings of one name, such as `Delft` and `DELFT`, count as the commonest.
    """
    where, missing = f"Column {quote(column)} of {source.table.origin}", settings.missing_in(column)
    codes, spellings = pd.factorize(_domain_names(source.column(column, flag), where, settings, notes))
    sizes, variants = np.bincount(codes[codes >= 0]), dict[str, str]()
    for code in sorted(range(len(spellings)), key=lambda code: (-sizes[code], spellings[code])):
        variants.setdefault(fold(spellings[code]), spellings[code])
    names = sorted((name for key, name in variants.items() if key not in missing), key=natural)
    places = {fold(name): place for place, name in enumerate(names)}
    codes = np.array([places.get(fold(spelling), -1) for spelling in spellings] + [-1])[codes]
    if lost := int((codes < 0).sum()):
        notes.append(f"Left out {count(lost, 'row')} with no value in {quote(column)}.")
    return codes, names


def _domain_names(column: pd.Series, where: str, settings: Settings, notes: Notes) -> NDArray[Any]:
    """A word that mostly means missing, such as NA or null, may be a name.

    It is one if the user says so, if there is only one other, if the others are codes as NA is, or if it is
    written as a person's, such as Nat.
    """
    name, declared = str(column.name), [settings.reference] if settings.reference else []
    keys = as_keys(column, where, declared)
    lost = column[pd.isna(keys)].dropna().astype(str).str.strip().value_counts().sort_index()
    words = [word for word in lost.index if word.isalpha() and fold(word) not in settings.missing_in(name)]
    others = set(keys) - {None}
    codes = all(re.fullmatch("[A-Z]{2,5}", other) for other in others)
    for word in words:
        if len(others) <= 1 or (codes and word == "NA") or word.istitle():
            notes.append(Guess(f"{word} is a name.", name, f"--missing {typed(f'{name}={word}')}"))
            declared.append(word)
        else:
            notes.append(
                f"In {quote(name)}, {word} is read as missing. If it is a name, give --reference {word}."
            )
            notes.append(Guess(f"{word} means missing.", name, f"--reference {word}"))
    return as_keys(column, where, declared) if words else keys


def _reference_first(sources: list[Source], reference: str | None) -> list[Source]:
    if reference is None:
        return sources
    exact = [source for source in sources if source.name == reference]
    chosen = exact or [source for source in sources if fold(source.name) == fold(reference)]
    if not chosen:
        known = listing((source.name for source in sources), 20)
        raise InputError(f"No domain is named {quote(reference)}. Give --reference one of {known}.")
    return [chosen[0], *(source for source in sources if source is not chosen[0])]
