"""Text as people type it: when two spellings are the same, and how messages quote them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_JOINER = re.compile(r"(?<=\w)[\s_.\-]+(?=\w)|_")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


def tidy(text: object) -> str:
    """Text on one line, without invisible characters or surrounding space."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", str(text))).split())


def printable(name: str) -> str:
    """A file's name without control characters, and with any byte that isn't UTF-8 written out."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return _INVISIBLE.sub("", text).replace("\n", " ")


def fold(text: object) -> str:
    """What two spellings of one value share: `Mild `, `MILD` and `mild.`; `2` and `2.0`."""
    folded = unicodedata.normalize("NFKC", tidy(text)).casefold()
    if _PLAIN_NUMBER.fullmatch(folded):
        return number_text(float(folded))
    return folded.rstrip(".") or folded


def number_text(value: float) -> str:
    return f"{value + 0.0:.15g}"


def short_numbers(values: Iterable[float]) -> list[str]:
    """Means such as 4/3 as 1.3333, unless it takes more digits to tell the values apart."""
    full = list(map(number_text, values))
    short = [number_text(round(float(text), 4)) if len(text) > 12 else text for text in full]
    return short if len(set(short)) == len(set(full)) and ("0" in full or "0" not in short) else full


def name_key(name: object) -> str:
    """What two spellings of one column name share: `patient_id`, `Patient ID` and `patient.id`."""
    return _JOINER.sub("", unicodedata.normalize("NFKC", tidy(name)).casefold())


def name_keys(names: Sequence[str]) -> list[str]:
    """A key for each of a table's names. Names that only spelling tells apart keep their spelling."""
    keys = [name_key(name) for name in names]
    counts = Counter(keys)
    return [key if counts[key] == 1 else name for key, name in zip(keys, names, strict=True)]


def natural(name: str) -> list[str]:
    """A sort key that puts `site2` before `site10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def quote(value: object) -> str:
    text = tidy(value)
    return f"'{text if len(text) <= 60 else text[:57] + '...'}'"


def brief(error: BaseException) -> str:
    """A library's message, short enough to go in brackets within ours."""
    return tidy(error)[:150].rstrip(".") or type(error).__name__


def typed(value: str) -> str:
    """A flag's value, quoted so that it is safe to paste into a shell."""
    return "'" + tidy(value).replace("'", "'\\''") + "'"


def listing(items: Iterable[object], most: int = 8, *, quoted: bool = True) -> str:
    """`'a', 'b' and 'c'`, cut short after `most`."""
    shown = [quote(item) if quoted else str(item) for item in items]
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
