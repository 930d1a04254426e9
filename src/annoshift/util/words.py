"""Text as people type it: when two spellings are the same, and how messages quote them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
LONGEST_NAME = 60
_CUT = "..."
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


class Name(str):
    """A name that knows the others of its set, so that `short` keeps it apart from them at any length."""

    full: str
    others: tuple[str, ...]


def among(name: str, others: Iterable[str], shown: str | None = None) -> Name:
    """`name` as one of a set, such as the domains or the columns. As text it is `shown`, or else itself."""
    known = Name(name if shown is None else shown)
    known.full, known.others = (name.full, name.others) if isinstance(name, Name) else (name, tuple(others))
    return known


def short(name: object, most: int = LONGEST_NAME) -> str:
    """A user's name on one line. A long one keeps both ends, or else what tells it from its set."""
    if isinstance(name, Name):
        return _told_apart(name.others, most).get(name.full) or _both_ends(tidy(name.full), most)
    return _both_ends(tidy(name), most)


def _both_ends(text: str, most: int) -> str:
    half = max((most - len(_CUT)) // 2, 1)
    return text if len(text) <= most else f"{text[:half].rstrip()}{_CUT}{text[-half:].lstrip()}"


@lru_cache(maxsize=32)
def _told_apart(names: tuple[str, ...], most: int) -> dict[str, str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[_both_ends(tidy(name), most)].append(name)
    shown: dict[str, str] = {}
    for text, own in alike.items():
        shown |= dict(zip(own, _middles(own, most), strict=True)) if len(own) > 1 else {own[0]: text}
    counts = Counter(shown.values())
    return {
        name: text if counts[text] == 1 else f"{text} ({place})"
        for place, (name, text) in enumerate(shown.items(), 1)
    }


def _middles(names: list[str], most: int) -> list[str]:
    """The words in which names differ, after their first word if there is room for it."""
    words = [re.findall(r"[^\W_]{1,12}|.", tidy(name)) for name in names]
    start = _shared(words)
    end = _shared([own[start:][::-1] for own in words])
    if not start and not end:
        return [_both_ends(tidy(name), most) for name in names]
    middles = ["".join(own[start : len(own) - end]).strip() for own in words]
    room = most - len(_CUT)
    shown = _told_apart(tuple(middles), max(room, 5))
    first = words[0][0] if start and len(words[0][0]) + max(map(len, shown.values())) <= room else ""
    return [f"{first}{_CUT * bool(start)}{shown[middle]}" for middle in middles]


def _shared(words: list[list[str]]) -> int:
    """How many words they all start with."""
    return sum(1 for _ in takewhile(lambda same: len(set(same)) == 1, zip(*words, strict=False)))


def width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def quote(value: object) -> str:
    return f"'{short(value)}'"


def brief(error: BaseException) -> str:
    """A library's message, short enough to go in brackets within ours."""
    return tidy(error)[:150].rstrip(".") or type(error).__name__


def typed(value: str) -> str:
    """A flag's value, quoted so that it is safe to paste into a shell."""
    return "'" + tidy(value).replace("'", "'\\''") + "'"


def listing(items: Iterable[object], most: int = 8, *, quoted: bool = True) -> str:
    """`'a', 'b' and 'c'`, cut short after `most`."""
    every = [item if isinstance(item, str) else str(item) for item in items]
    shown = [quote(among(item, every[:most])) if quoted else item for item in every[:most]]
    if len(every) > most:
        shown.append(f"{len(every) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
