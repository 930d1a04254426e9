"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mode

from clevercsv import Detector

from annoshift.core.domain import Guess
from annoshift.read import limits
from annoshift.read.tables.grid import HEAD_ROWS, RawTable, Row, assemble
from annoshift.util.errors import InputError
from annoshift.util.words import quote

_SEPARATORS = "\t;|, "
_SNIFFED = 4000  # characters of a line: the sniffer's time grows with the square of a cell's length
# Offered every encoding, the detector takes a table's few accents for Baltic or Arabic letters.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# Between tabs, a cell that starts with a quotation mark and isn't one quoted whole.
_HALF_QUOTED = re.compile(r'(?<![^\t])(?! *"(?:[^"\t]|"")*"(?:\t|$)) *"[^\t\n]*')


def read_delimited(
    path: Path, data: bytes, *, wanted: Collection[str], columns: Sequence[str] | None, encoding: str | None
) -> RawTable:
    if data.count(b"\n") > limits.MAX_ROWS + HEAD_ROWS:
        limits.check_shape(str(path), limits.MAX_ROWS + 1, 1)
    codec = encoding or _encoding(data, path)

    def lines() -> Iterator[str]:
        stream = io.TextIOWrapper(io.BytesIO(data), encoding=codec, newline=None)
        yield stream.readline().removeprefix("\ufeff")
        yield from stream

    try:
        separator = _separator(lines())
        if separator != " " and data.count(separator.encode()) > limits.MAX_CELLS:
            raise limits.many_cells(str(path))
        literal = separator == "\t" and b'"' in data and _quotes_hide_nothing(lines)
        rows = _rows(map(_requoted, lines()) if literal else lines(), separator, path)
        table = assemble(
            rows,
            str(path),
            wanted=wanted,
            columns=columns,
            row_names=separator != ",",
            ragged=separator != " ",
        )
    except (LookupError, UnicodeError) as error:
        if isinstance(error, IndexError | KeyError):
            raise
        raise InputError(
            f"{path} can't be read with the encoding {quote(codec)}. Give its real one with --encoding, such "
            "as utf-8 or cp1252."
        ) from None
    if not encoding and not codec.startswith("utf"):
        table.notes.append(
            f"{path} isn't UTF-8, and was read as {codec}. If names look wrong, use --encoding."
        )
        table.notes.append(Guess(f"{path} is in the encoding {codec}.", flag="--encoding"))
    return table


def _encoding(data: bytes, path: Path) -> str:
    """Valid UTF-8 isn't left to the detector, which can take it for Japanese. UTF-16 has many zero bytes."""
    with suppress(UnicodeDecodeError):
        if data.count(0, 0, 1000) * 10 <= len(data[:1000]) and (data.isascii() or data.decode()):
            return "utf-8"
    from charset_normalizer import from_bytes

    if (match := from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5).best()) is None:
        raise InputError(
            f"{path} isn't a table in a format that annoshift reads. Save it as CSV (UTF-8), Excel or "
            "Parquet, or give its encoding with --encoding."
        )
    return match.encoding


def _separator(lines: Iterator[str]) -> str:
    head = [line[:_SNIFFED].rstrip("\n") for line in islice(filter(str.strip, lines), HEAD_ROWS)]
    if head and (declared := _DECLARED.fullmatch(head[0])):
        return declared[1]
    dialect = Detector().detect("\n".join(head).replace("\0", ""), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _quotes_hide_nothing(lines: Callable[[], Iterator[str]]) -> bool:
    """Whether each line with a quotation mark is one whole row, so that no cell holds a tab or a line end."""
    usual = mode(line.count("\t") for line in islice(filter(str.strip, lines()), HEAD_ROWS))
    return all(line.count("\t") == usual for line in lines() if '"' in line)


def _requoted(line: str) -> str:
    """Most programs don't quote a TSV's cells, so a quotation mark that starts one is part of its text."""
    return (
        _HALF_QUOTED.sub(lambda cell: '"' + cell[0].replace('"', '""') + '"', line) if '"' in line else line
    )


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if start > 1 or not _DECLARED.fullmatch(separator.join(cells)):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.long_cell(f"Row {start} of {path}") from None
        raise InputError(
            f"Row {start} of {path} has a quotation mark that isn't closed at the end of its cell. Close "
            "it, or save the file again from a spreadsheet."
        ) from None
