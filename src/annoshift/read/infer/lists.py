"""A label that lists several findings, in the forms that tools and people write such lists."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from annoshift.util.errors import InputError
from annoshift.util.words import fold

_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[\s_.\-]+(?=[^\W\d_])")
_BRACKETED = re.compile(r"(?:c|list|set|array)?[\[({](.*)[\])}]")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A quoted word. If it is a key, then also whether its value is a yes.
_ENTRY = re.compile(
    rf"""({_QUOTED})(\s*:\s*(true|[1-9][\d.]*|["'](?:yes|true|present|positive|1)["'])?)?""", re.IGNORECASE
)


def label_key(label: str) -> str:
    """What two spellings of one finding share: `Pleural_Thickening` and `pleural thickening`."""
    return _BETWEEN_LETTERS.sub("", fold(label))


def items_of(labels: Collection[str], whole: Collection[str] = ()) -> dict[str, list[str]]:
    """Each label's items. One that is no list is its only item, as are those that a flag names `whole`.

    Bars and brackets always make a list. A comma may as well start a remark, as in `fracture, old`, so it and
    its like make one only if at least two of the parts also occur as items by themselves.
    """
    named = set(map(label_key, whole))
    items = {label: [label] if label_key(label) in named else _marked_items(label) for label in labels}
    alone = {item for own in items.values() for item in own}
    known = set(map(label_key, alone))
    parts = {item: re.split(r"\s*[;,]\s*|\s*\+\s*(?=\w)", item) for item in alone}
    if len({label_key(part) for own in parts.values() if len(own) > 1 for part in own} & known) < 2:
        parts = {item: _side_by_side(item, known) or [item] for item in alone}
    parts |= {item: [item] for item in alone if label_key(item) in named}
    return {label: [part for item in own for part in parts[item] if part] for label, own in items.items()}


def _marked_items(label: str) -> list[str]:
    """Of `a|b`, or of a list, set or mapping as JSON, Python, NumPy, R or SQL write it."""
    if not (inside := _BRACKETED.fullmatch(label)):
        return [item.strip() for item in label.split("|")]
    if entries := _ENTRY.findall(inside[1]):
        words = [_unquoted(word) for word, is_key, yes in entries if yes or not is_key]
        bare = "" if ":" in inside[1] else _ENTRY.sub("", inside[1])  # SQL quotes only some
        return words + re.findall(r"[^\s,]+", bare)
    return re.split(r"\s*[,;|]\s*|(?<=\d)\s+(?=\d)", inside[1].strip())


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return str(json.loads(word))
    return word[1:-1]


def _side_by_side(label: str, known: Collection[str]) -> list[str]:
    """A label that is several known items, with only spaces or line breaks between them."""
    words, start, found = label.split(" "), 0, list[str]()
    for end in range(1, min(len(words), 50) + 1):
        if label_key(item := " ".join(words[start:end])) in known:
            start, found = end, [*found, item]
    return found if start == len(words) else []


def with_number_lists(text: pa.Array, mark: str | None, where: str) -> pa.Array:
    """With lists of class numbers, such as `1,3`, written so that they don't read as decimals."""
    lists = pc.match_substring_regex(text, r"^\d{1,2}(,\d{1,2})+$")
    if mark == "," or not pc.any(lists).as_py():
        return text
    if mark or pc.any(pc.match_substring_regex(text, r"^\d+,\d+,\d")).as_py():
        return pc.if_else(lists, pc.replace_substring(text, ",", "|"), text)
    if pc.all(pc.match_substring_regex(text.filter(lists), r"^\d+,[05]0?$")).as_py():  # whole and half grades
        return text
    raise InputError(
        f"{where} has labels such as '{text.filter(lists)[0]}'. If those list several classes, give "
        "--decimal point; if they are decimals, --decimal comma."
    )
