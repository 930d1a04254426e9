"""`annoshift cache`: what the cache of images holds, and pruning it."""

import math
from collections.abc import Sequence

from annoshift.read.images.cache import Cache, Entry
from annoshift.util.errors import InputError
from annoshift.util.words import count, printable

_KINDS = {"embeddings": "embeddings", "pictures": "small copies of images"}
_OTHER = "records of files, duplicates and scanners"


def report(folder: str | None, older_than: float | None, max_size: float | None, clear: bool) -> str:
    """Prune as asked, and say what is left."""
    for flag, value in (("--older-than", older_than), ("--max-size", max_size)):
        if value is not None and not value >= 0:
            raise InputError(f"{flag} is {value:g}. Give a number, 0 or more.")
    cache = Cache.at(folder)
    if cache.folder is None:
        return "The cache is off.\n"
    if not cache.folder.is_dir():
        raise InputError(f"There is no folder {printable(str(cache.folder))}. Check --cache.")
    lines = [f"The cache is in {printable(str(cache.folder))}."]
    if clear or older_than is not None or max_size is not None:
        most = -1 if clear else math.inf if max_size is None else max_size * 1e9
        removed = cache.prune(math.inf if older_than is None else older_than, most)
        lines.append(f"Removed {_amount(removed)}.")
    kinds: dict[str, list[Entry]] = {}
    for entry in cache.entries():
        kinds.setdefault(_KINDS.get(entry.kind, _OTHER), []).append(entry)
    lines += [f"  {kind}: {_amount(entries)}" for kind, entries in sorted(kinds.items())]
    everything = [entry for entries in kinds.values() for entry in entries]
    lines.append(f"In all: {_amount(everything)}." if everything else "It is empty.")
    return "\n".join(lines) + "\n"


def _amount(entries: Sequence[Entry]) -> str:
    return f"{count(len(entries), 'file')}, {sum(entry.size for entry in entries) / 1e6:,.1f} MB"
