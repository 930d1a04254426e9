"""A column's cells to numbers and words, whatever type they were stored as."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats
from annoshift.core.settings import Mark
from annoshift.read import limits
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, quote, tidy

MISSING = r"(?i)^(|\?+|na|n/a|n\.a\.?|nan|nat|null|<na>|\\n|\.|\.[a-z]?:.*|#n/a|#[a-z/0]+[!?])$"
# Among words these may be real values ("none", "mild", "severe"). Among numbers they are gaps.
MISSING_AMONG_NUMBERS = frozenset({"none", "-", "--", "–", "—", "missing"})
YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "t", "ja", "oui", "sí", "waar", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f", "nee", "nein", "non", "onwaar", "falsch", "faux"), 0.0),
}

_NUMBER = {
    ".": r"^[-+]?(\d+\.?\d*|\.\d+|[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?)([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d+,?\d*|,\d+|[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?)([eE][-+]?\d+)?$",
}
_FEW_VALUES = 20
_GROUPING = {".": "[, '’]", ",": "[. '’]"}
_UNIT = r"^[-+]?[\d.,]*\d(?P<unit> ?(?:%|°?\pL{2,}[\pL/\d]*)| \pL[\pL/\d]*)$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d-\d\d"
    rf"|(\d\d?[- ]?)?{_MONTH}[- ]?(\d\d?,? )?\d{{2,4}})([t ,:].*)?|\d\d?:\d\d:\d\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. A cell is a number, or a word, or neither (missing)."""

    numbers: Floats
    words: pd.Categorical | None = None
    unit: str = ""  # the unit or currency sign that was written with the numbers

    @property
    def worded(self) -> Bools:
        return np.zeros(len(self.numbers), bool) if self.words is None else self.words.codes >= 0

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.numbers) | self.worded

    @property
    def vocabulary(self) -> list[str]:
        return [] if self.words is None else list(self.words.categories)

    def take(self, rows: Bools) -> Cells:
        return _cells(self.numbers[rows], None if self.words is None else self.words[rows], self.unit)

    def without(self, missing: Collection[str]) -> Cells:
        """With more cells missing: those that fold to one of `missing`."""
        if not missing:
            return self
        codes = [float(value) for value in missing if re.match(_NUMBER["."], value)]
        numbers = np.where(np.isin(self.numbers, codes), np.nan, self.numbers)
        return replace(self, numbers=numbers).without_words(missing)

    def without_words(self, folded: Collection[str]) -> Cells:
        gone = [word for word in self.vocabulary if fold(word) in folded]
        return (
            self
            if self.words is None
            else _cells(self.numbers, self.words.remove_categories(gone), self.unit)
        )

    def translated(self, meanings: dict[str, float]) -> Floats:
        """The numbers, with each word replaced by the number that `meanings` gives its folded form."""
        if self.words is None:
            return self.numbers
        table = np.array([meanings.get(fold(word), np.nan) for word in self.vocabulary])
        return np.where(self.worded, table[self.words.codes], self.numbers)


def _cells(numbers: Floats, words: pd.Categorical | None, unit: str) -> Cells:
    if words is None or not (words.codes >= 0).any():
        return Cells(numbers, unit=unit)
    return Cells(numbers, words.remove_unused_categories(), unit)


def says_yes_or_no(words: Collection[str]) -> bool:
    """Whether folded words are answers. Two letters for one answer, such as N and F, are other things."""
    letters = [YES_NO.get(word) for word in words if len(word) == 1]
    return bool(words) and all(word in YES_NO for word in words) and len(set(letters)) == len(letters)


def check_units(what: str, units: Mapping[str, str]) -> None:
    """Stop where domains write one column in different units. A domain that writes none has ''."""
    written = {fold(unit).removesuffix("s"): (unit, name) for name, unit in units.items() if unit}
    if len(written) > 1:
        each = listing((f"in {quote(unit)} in {name}" for unit, name in written.values()), quoted=False)
        raise InputError(f"{what} is {each}. Convert it to one unit, or leave it out with --ignore.")


def holds_numbers(dtype: Any) -> bool:
    """Whether a column of this type converts to floats as it is."""
    return getattr(dtype, "kind", "O") in "biuf"


def as_text(column: pd.Series, where: str, declared: Collection[str] = ()) -> pa.Array:
    """Trimmed text, null where the cell is missing. A value that the user `declared`, such as NA, isn't."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(_cell_text, na_action="ignore").astype(object)
    text = pa.array(column, type=pa.large_string(), from_pandas=True)
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > limits.MAX_CELL_CHARACTERS:
        raise limits.long_cell(where)
    text = pc.utf8_trim(text, " \t\r\n\0\u00a0\u3000\ufeff")
    missing = pc.match_substring_regex(text, MISSING)
    if kept := [value.lower() for value in declared if value]:
        missing = pc.and_not(missing, pc.is_in(pc.utf8_lower(text), pa.array(kept, pa.large_string())))
    return pc.if_else(missing, None, text)


def _cell_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return float_text(value)
    return str(value)


def float_text(value: float) -> str:
    """A stored number as text that no choice of decimal mark can misread."""
    if value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    text = repr(float(value))
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def decimal_mark(columns: Iterable[tuple[str, pa.Array]], origin: str) -> Mark:
    """The table's decimal mark, from the columns that only one mark can read."""
    texts = dict(columns)
    if not any(pc.any(pc.match_substring(text, ",")).as_py() for text in texts.values()):
        return "."
    votes: set[Mark] = set()
    doubt = None
    for name, text in texts.items():
        text = _plain(text)[0]
        point, comma = _reads(text, "."), _reads(text, ",")
        if (point | comma).sum() * 2 <= len(text) - text.null_count:
            continue
        if (point != comma).any():
            votes.add("." if point.sum() >= comma.sum() else ",")
        elif len(either := text.filter(pa.array(point & _matches(text, ",")))):
            doubt = doubt or (name, either[0].as_py())
    if doubt and len(votes) != 1:
        raise InputError(
            f"In {origin}, column {quote(doubt[0])} has {quote(doubt[1])}, where the comma could be a "
            "decimal mark or separate thousands. Name the decimal mark: --decimal comma or --decimal point."
        )
    return "," if votes == {","} else "."


def parse(text: pa.Array, mark: Mark = ".", declared: Collection[str] = ()) -> Cells:
    """Numbers where the text spells one, and words elsewhere."""
    if mark == ".":
        try:
            return Cells(_floats(text))
        except pa.ArrowInvalid:
            pass
    plain, unit = _plain(text)
    numbers = np.full(len(text), np.nan)
    point, comma = _reads(plain, "."), _reads(plain, ",")
    comma = _with_decimal_comma(plain, point, comma, mark)
    for reading, readable in ((".", point & ~comma), (",", comma)):
        if readable.any():
            digits = pc.replace_substring_regex(plain.filter(pa.array(readable)), _GROUPING[reading], "")
            numbers[readable] = _floats(pc.replace_substring(digits, ",", "."))
    infinite = _matches(plain, r"(?i)^[-+]?(inf|infinity|∞)$")
    numbers[infinite] = np.inf
    words = pc.if_else(pa.array(np.isnan(numbers)), text, None).dictionary_encode()
    codes, vocabulary = pd.factorize(np.array([tidy(w) for w in words.dictionary.to_pylist()], dtype=object))
    rows = np.append(codes, -1)[words.indices.fill_null(-1).to_numpy()]
    cells = _cells(numbers, pd.Categorical.from_codes(rows, pd.Index(vocabulary, dtype=object)), unit)
    gaps = MISSING_AMONG_NUMBERS.difference(map(fold, declared))
    if len(vocabulary) < 10 and all(fold(word) in gaps for word in vocabulary):
        return cells if np.isnan(numbers).all() else Cells(numbers, unit=unit)
    return cells


def _with_decimal_comma(text: pa.Array, point: Bools, comma: Bools, mark: Mark) -> Bools:
    """Either mark can read `1,234`. The column's other cells decide, and failing them the table."""
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    if shows_point and shows_comma:  # two people typed it, each with their own decimal mark
        return comma & (~point | _matches(text, ","))
    return comma if shows_comma or (mark == "," and not shows_point) else comma & ~point


def _plain(text: pa.Array) -> tuple[pa.Array, str]:
    """Without the typography, currency sign or one unit that may surround the numbers; and that unit."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    signs = [sign for sign in "$€£" if pc.any(pc.match_substring(text, sign)).as_py()]
    if len(signs) == 1:
        text = pc.replace_substring_regex(text, r"^[$€£] ?| ?[$€£]$", "")
    # Accountants write (4) or 4- for minus 4, but on a short scale 4- is a grade.
    negated = pc.replace_substring_regex(text, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    if not negated.equals(text) and (
        len(pc.unique(text)) > _FEW_VALUES or _matches(negated, r"^-\d*[.,]|^-\d{3}").any()
    ):
        text = negated
    units = pc.struct_field(pc.extract_regex(text, _UNIT), "unit").drop_null()
    if len(units) * 2 > len(text) - text.null_count and len(pc.unique(units)) == 1:
        return pc.replace_substring_regex(text, rf"\Q{units[0].as_py()}\E$", ""), units[0].as_py().strip()
    return text, signs[0] if len(signs) == 1 else ""


def _matches(text: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _reads(text: pa.Array, mark: str) -> Bools:
    return _matches(text, _NUMBER[mark])


def _floats(text: pa.Array) -> Floats:
    return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)


def looks_like_number(text: str) -> bool:
    return any(re.match(pattern, text.replace("−", "-")) for pattern in _NUMBER.values())


def looks_like_date(word: str) -> bool:
    return _DATE.fullmatch(word) is not None


def as_keys(column: pd.Series, where: str, declared: Collection[str] = ()) -> NDArray[Any]:
    """Names of patients, cases or domains as strings, None if missing. `7` and `7.0` are one name."""
    codes, values = pd.factorize(column.map(str) if _unhashable(column) else column)
    text = as_text(pd.Series(values), where, declared)
    names = pc.replace_substring_regex(text, r"^(-?\d+)[.,]0+$", r"\1").to_pylist()
    return np.array([name and tidy(name) for name in names] + [None], dtype=object)[codes]


def _unhashable(column: pd.Series) -> bool:
    return column.dtype == object and not all(map(pd.api.types.is_hashable, column))
