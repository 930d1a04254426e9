"""What the user gave, as one table: with a row for each rating, or a column for each rater."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.questions.raters.command import WhichRater
from annoshift.read import limits
from annoshift.read.images.manifests import path_column, with_paths
from annoshift.read.images.paths import PATH_COLUMNS
from annoshift.read.infer.roles import keys_in
from annoshift.read.infer.screening import names_identifier
from annoshift.read.one_table import check_roles, claim
from annoshift.read.sources import Source, divisions, open_domains, open_one
from annoshift.read.tables.cells import as_text, decimal_mark, holds_numbers, parse
from annoshift.read.tables.grid import RawTable
from annoshift.read.uncertain import Policy, policy_for
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing, name_key, quote

MAX_RATERS = 2000
_ASK_OF_BLANKS = "If a blank means absent, give --blank negative. If it means not judged, give --blank drop."
_SOME_SHARED = 0.1  # of the rows: a column whose values recur less often is no evident id
_MANY_BLANKS, _OFTEN_BLANK = 10, 0.1  # of a rater's cells: a count, and a share


@dataclass(frozen=True, eq=False)
class Opened:
    """As far as reading is the same for any label."""

    source: Source  # unless it is `wide`, it has each row's rater as a role, by their place among `names`
    names: Sequence[str]
    wide: bool  # each rater has a column
    columns: Sequence[str]  # that name the raters or are theirs, and so are no inputs
    settings: Settings  # with the --id that was guessed


@dataclass(frozen=True, eq=False)
class _Files(RawTable):
    """Several files' rows, one file under another."""

    files: NDArray[Any] = field(kw_only=True)  # of each row

    def where(self, row: int) -> str:
        return f"{super().where(row)} of {self.files[row]}"

    def take(self, rows: Ints) -> RawTable:
        return replace(cast("_Files", super().take(rows)), files=self.files[rows])


def open_ratings(tables: Sequence[Any], asked: WhichRater, notes: Notes) -> Opened:
    sources = _sources(tables, asked, notes)
    asked = _as_exported(sources, asked)
    settings, one_each = asked.settings, len(sources) > 1 and not (asked.rater or asked.raters)
    if (asked.rater and asked.raters) or not (asked.rater or asked.raters or one_each):
        raise InputError(
            "Say how the table is laid out. With a row for each rating, give --rater COL and --label COL. "
            "With a column for each rater, give only --raters COL,COL,... Or give a file for each rater."
        )
    if settings.names and not one_each:
        raise InputError("--names names the raters of a file each. Here the table does, so leave it out.")
    if one_each:
        settings = replace(settings, names=None, id=settings.id or _evident_id(sources, settings, notes))
    source = sources[0] if len(sources) == 1 else open_one(_joined(sources, asked, settings), settings, [])
    _check_roles(source, asked)
    if asked.raters:
        check_count(len(asked.raters), "--raters")
        columns = _raters_columns(source, asked.raters)
        if settings.findings and not settings.blank and columns:
            _check_unread(source, columns)
        return Opened(source, asked.raters, True, columns, settings)
    if one_each:
        names = [own.name for own in sources]
        rater = np.repeat(np.arange(len(names)), [len(own.table.frame) for own in sources])
        _note_missing_cases(source, rater, names, settings, notes)
    else:
        rater, names = divisions(source, str(asked.rater), "--rater", settings, notes)
        check_count(len(names), f"Column {quote(asked.rater)} of {source.table.origin}")
    policy = Policy(settings.uncertain, settings.blank)
    source = replace(source, given={**source.given, "rater": pd.Series(rater)}, policy=policy)
    source = source.take(np.flatnonzero(rater >= 0))
    if settings.findings or one_each:
        source = _with_blanks_settled(source, names, settings, notes)
    return Opened(source, names, False, [asked.rater] if asked.rater else [], settings)


def _as_exported(sources: list[Source], asked: WhichRater) -> WhichRater:
    """An annotation tool's export has its own columns for the case and the rater."""
    if asked.raters or any(source.table.drawings is None for source in sources):
        return asked
    named = [source.column("rater", "--rater") for source in sources if source.find("rater") is not None]
    rater = "rater" if any(own.nunique() > 1 for own in named) else None
    return replace(
        asked, rater=asked.rater or rater, settings=replace(asked.settings, id=asked.settings.id or "case")
    )


def _raters_columns(source: Source, raters: Sequence[str]) -> Sequence[str]:
    """Those that bear their names, or else one for each rater and finding."""
    if source.find(raters[0]) is not None:
        return raters
    keys = tuple(map(name_key, raters))
    return [name for name in source.names if name_key(name).startswith(keys) or name_key(name).endswith(keys)]


def _check_unread(source: Source, columns: Sequence[str]) -> None:
    """In a wide table a blank is unread, unless many cases would then have no reader at all."""
    blank = [pd.isna(_with_blanks_missing(source.column(name, "--raters"))) for name in columns]
    if (cases := int(np.all(blank, axis=0).sum())) >= _MANY_BLANKS:
        raise InputError(f"In {source.table.origin}, all raters left {cases:,} rows blank. {_ASK_OF_BLANKS}")


def check_count(raters: int, where: str) -> None:
    if raters < 2:
        raise InputError(f"{where} names fewer than two raters. Give a table with two or more.")
    if raters > MAX_RATERS:
        raise InputError(
            f"{where} names {raters:,} raters, and the limit is {MAX_RATERS:,}. Check the column, or keep "
            "the raters with the most ratings."
        )


def _label_columns(settings: Settings) -> tuple[str, Sequence[str]]:
    """The flag that names them, and their names."""
    return ("--label", [settings.label]) if settings.label else ("--findings", settings.findings)


def _check_roles(source: Source, asked: WhichRater) -> None:
    settings = asked.settings
    flag, labels = _label_columns(settings)
    plain = [name for name in asked.raters if source.find(name) is not None or not labels]
    if plain and settings.label:
        raise InputError("--raters already names the columns that hold the labels. Leave out --label.")
    roles = {"--raters": plain} if asked.raters else {"--rater": [asked.rater], flag: labels}
    check_roles(source, {**roles, "--id": [settings.id]}, settings)
    taken = source.positions([asked.rater, *plain, *labels])
    claim(source, "--by", [settings.by], dict.fromkeys(taken, "which holds the raters or their labels"))


def _sources(tables: Sequence[Any], asked: WhichRater, notes: Notes) -> list[Source]:
    in_header = asked.settings.label or next(iter(asked.raters), None)
    settings = replace(asked.settings, label=in_header, reference=None)
    if len(tables) == 1:
        return [open_one(tables[0], settings, notes)]
    if len(tables) > limits.MAX_DOMAINS:
        raise InputError(
            f"There are {len(tables):,} files, and the limit is {limits.MAX_DOMAINS}. Put them in one table, "
            "and name its column of raters with --rater."
        )
    paths = pd.Index(
        [Path(item).expanduser().absolute() for item in tables if isinstance(item, str | PathLike)]
    )
    if paths.has_duplicates:
        raise InputError(f"{paths[paths.duplicated()][0]} is given twice. Give each rater's file once.")
    named = len(set(settings.names)) == len(tables)  # so that messages call a DataFrame by its rater
    opened = open_domains(
        dict(zip(settings.names, tables, strict=False)) if named else list(tables), None, settings
    )
    notes.extend(opened.notes)
    for source in opened.sources:
        if source.is_folder or "label" in source.given:
            raise InputError(f"{source.table.origin} isn't a table. Give one with a row for each case.")
    return list(map(_with_index_as_columns, opened.sources))


def _with_index_as_columns(source: Source) -> Source:
    frame = source.table.frame
    levels = [name for name in frame.index.names if name is not None and source.find(str(name)) is None]
    return replace(
        source, table=replace(source.table, frame=frame.reset_index(levels).reset_index(drop=True))
    )


def _ids(source: Source, name: str, settings: Settings) -> pd.Series:
    """A column of names, in the form that all files share: one may have 007 where another has 7."""
    where = f"Column {quote(name)} of {source.table.origin}"
    return pd.Series(keys_in(source.column(name, "--id"), where, settings.missing_in(name)), dtype=object)


def _evident_id(sources: list[Source], settings: Settings, notes: Notes) -> str | None:
    """The column by which the files' rows are of the same cases. Their order is never relied on."""
    first = sources[0]
    taken = first.positions((settings.label, *settings.findings, *settings.ignore, *settings.features))
    identifiers = [name for name in first.names if names_identifier(name)]
    likely = {0, *first.positions((*PATH_COLUMNS, *identifiers))}
    for name in (first.names[at] for at in sorted(likely - taken)):
        if any(source.find(name) is None for source in sources):
            continue
        each = [_ids(source, name, settings).dropna() for source in sources]
        ids = pd.concat(each)
        if (
            any(own.duplicated().any() for own in each)
            or not ids.duplicated(keep=False).mean() > _SOME_SHARED
        ):
            continue
        numbers = pd.to_numeric(ids, errors="coerce")
        homes = {source.home.absolute() for source in sources}
        counted = numbers.notna().all() and np.ptp(numbers) < 2 * ids.nunique()
        if counted or (len(homes) > 1 and name == path_column(first, settings)):
            raise InputError(
                f"The files have equal values of {quote(name)}, but each rater may have counted their own "
                f"cases. If an equal value is the same case, name it with --id. If not, with --ignore."
            )
        notes.append(f"The files' cases are matched by {quote(name)}. To use another column, give --id.")
        notes.append(Guess("It names the cases.", name, "--id"))
        return name
    said = settings.features or settings.ignore or settings.score or settings.text
    if len({len(source.table.frame) for source in sources}) == 1 and not said:
        raise InputError(
            "The files have equally many rows, but no column evidently names their cases, and rows aren't "
            "matched by their order. Name that column with --id, or add one. If the raters read different "
            "cases, name the inputs with --features."
        )
    return None


def _joined(sources: list[Source], asked: WhichRater, settings: Settings) -> Source:
    """Columns are matched by name, however each file orders and spells them."""
    flag, labels = _label_columns(settings)
    needed: dict[str, Sequence[str | None]] = {} if asked.raters else {"--rater": [asked.rater], flag: labels}
    needed |= {"--id": [settings.id], "--group": [settings.group], "--by": [settings.by]}
    spelled: dict[str, str] = {}
    frames = []
    for source in sources:
        for flag, names in needed.items():
            claim(source, flag, names, {})
        frame = source.table.frame.set_axis(source.names, axis=1).assign(**_respelled(source, settings))
        frames.append(frame.rename(columns=lambda name: spelled.setdefault(name_key(name), name)))
    sizes, origins = list(map(len, frames)), [source.table.origin for source in sources]
    origin = " + ".join(origins if len(origins) < 4 else [*origins[:2], f"{len(origins) - 2} more"])
    limits.check_shape(origin, sum(sizes), len(spelled))
    lines = [own.table.lines for own in sources]
    rows = [np.arange(size) + 1 if own is None else own for own, size in zip(lines, sizes, strict=True)]
    aside = {name: why for source in sources for name, why in source.table.aside.items()}
    frame, files = pd.concat(frames, ignore_index=True), np.repeat(np.array(origins, object), sizes)
    table = _Files(origin, frame, np.concatenate(rows), aside=aside, files=files)
    return replace(sources[0], table=table)


def _respelled(source: Source, settings: Settings) -> dict[str, Any]:
    """The columns that would mean something else outside their own file: ids, decimals and images' paths."""
    columns: dict[str, Any] = {}
    if (paths := path_column(source, settings)) is not None:
        columns[paths] = with_paths(source, settings).given["path"]
    ids = source.positions((settings.id, settings.group, *filter(names_identifier, source.names)))
    columns |= {source.names[at]: _ids(source, source.names[at], settings) for at in ids}
    if settings.mark or settings.positive or (settings.label and settings.findings):  # 1,3 may be a list
        return columns
    for at in source.positions(_label_columns(settings)[1]):
        name, origin = source.names[at], source.table.origin
        text = as_text(source.table.frame.iloc[:, at], f"Column {quote(name)} of {origin}")
        if decimal_mark([(name, text)], origin) == "," and (cells := parse(text, ",")).words is None:
            columns[name] = cells.numbers
    return columns


def _note_missing_cases(
    source: Source, rater: Ints, names: Sequence[str], settings: Settings, notes: Notes
) -> None:
    if not settings.id:
        return
    read = pd.DataFrame(
        {"case": source.column(settings.id, "--id").to_numpy(), "rater": rater}
    ).drop_duplicates()
    shares = read["case"].duplicated(keep=False).groupby(read["rater"]).any()
    if alone := [name for name, some in zip(names, shares, strict=True) if not some]:
        notes.append(
            f"No other file has a case of {listing(alone)}. If they did read the same cases, check that "
            f"{quote(settings.id)} is written alike in every file."
        )
    cases, sizes = read["case"].nunique(), read.groupby("rater").size()
    short = [
        f"{name} lacks {cases - size:,}" for name, size in zip(names, sizes, strict=True) if size < cases
    ]
    if short and not alone and sizes.median() > 0.9 * cases:  # so all were meant to read every case
        notes.append(
            f"Of {count(cases, 'case')}, {listing(short, quoted=False)}. A case that isn't in a rater's file "
            "counts as unread, and not as negative."
        )


def _with_blanks_settled(source: Source, names: Sequence[str], settings: Settings, notes: Notes) -> Source:
    """A blank may be a finding that is absent, or a case that wasn't read. All findings read it alike."""
    flag, labels = _label_columns(settings)
    if not labels:
        return source
    columns = [source.column(name, flag) for name in labels]
    cells = pd.DataFrame(dict(enumerate(map(_with_blanks_missing, columns))))
    rater, blanks = source.given["rater"].to_numpy(), cells.isna().sum(axis=1).to_numpy()
    partly = np.bincount(rater, blanks % len(labels), len(names))
    unread = (blanks == len(labels)) & (partly[rater] == 0) & (len(labels) > 1 and not settings.blank)
    if unread.any():
        notes.append(
            f"Left out {count(int(unread.sum()), 'row')} in which every finding is blank, as unread."
        )
    kept, lists = np.flatnonzero(~unread), bool(settings.label and settings.findings)
    policy = Policy(settings.uncertain, settings.blank)
    if not lists and (settings.findings or settings.uncertain or source.positions(PATH_COLUMNS)):
        policy = policy_for([own.iloc[kept] for own in columns], settings, notes)
    for k in () if policy.blank else np.flatnonzero(np.bincount(rater[kept], blanks[kept]) >= _MANY_BLANKS):
        own = cells[(rater == k) & ~unread]
        if lists or own.stack().nunique() < 2 or partly[k] > _OFTEN_BLANK * own.size:
            raise InputError(
                f"The rater {quote(names[int(k)])} left {own.isna().to_numpy().sum():,} labels blank. "
                f"{_ASK_OF_BLANKS}"
            )
    return replace(source.take(kept), policy=policy)


def _with_blanks_missing(column: pd.Series) -> NDArray[Any]:
    cells = (
        column if holds_numbers(column.dtype) else as_text(column, f"Column {quote(column.name)}").to_pandas()
    )
    return np.asarray(cells)
