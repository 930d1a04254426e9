"""The record of a draw, which is stored beside its worksheet: the cases, and each one's probability."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from annoshift.util.errors import InputError, require_format

FORMAT = 2
SUFFIX = ".draw.json"
CODE_COLUMN = "reread_code"
CODE = re.compile(r"R-([0-9a-f]{8})-(\d{1,7})", re.IGNORECASE)  # which no spreadsheet takes for a number

_MOST_BYTES = 200_000_000
_REMAKE = (
    "run the same `annoshift reread` command again with another --out, which makes the same draw and "
    "writes its record anew."
)


@dataclass(frozen=True)
class Drawn:
    case: str  # its id, or its place in the table
    site: int  # among the draw's
    stratum: int
    probability: float
    check: str  # of the site's label, which isn't to be seen here; one for each finding, by spaces


@dataclass(frozen=True)
class Frame:
    """A site as it was when its cases were drawn."""

    name: str
    by_id: bool
    rows: tuple[int, ...]  # with a label, for each finding
    digests: tuple[str, ...]  # of all its cases and labels, likewise
    sizes: tuple[int, ...]  # of the strata
    after: tuple[str, ...]  # cases that were re-read before, and so not drawn from


@dataclass(frozen=True)
class Draw:
    batch: int  # 1, or one more than any draw that had been read
    sites: tuple[Frame, ...]
    cases: tuple[Drawn, ...]  # in the sheet's order
    shown: tuple[str, ...] = ()  # the columns that the reader sees, which later batches show too
    tag: str = ""  # a digest of the record as it was stored, which is part of each case's code

    def tagged(self) -> Draw:
        return replace(self, tag=_tag(asdict(self)))

    @property
    def codes(self) -> list[str]:
        return [f"R-{self.tag}-{number + 1:03}" for number in range(len(self.cases))]

    def text(self) -> str:
        about = (
            "Keep this with the worksheet, but not with the grader. `annoshift diagnose --reread` needs it."
        )
        return (
            json.dumps({"format": FORMAT, "about": about, "tag": self.tag, **asdict(self)}, indent=1) + "\n"
        )


def _tag(stored: Mapping[str, Any]) -> str:
    content = {key: value for key, value in stored.items() if key not in ("format", "about", "tag")}
    return digest([json.dumps(content, sort_keys=True)])


def _from_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """It holds cases of B alone. A later batch has more cases before it, which orders them."""
    site = {"name": stored["domain"], "rows": [stored["rows"]], "digests": [stored["digest"]]}
    site |= {key: stored[key] for key in ("by_id", "sizes", "after")}
    cases = [{**case, "site": 0} for case in stored["cases"]]
    return {"batch": len(stored["after"]) + 1, "sites": [site], "cases": cases, "shown": []}


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:8]


def beside(sheet: Path) -> Path:
    return sheet.with_name(sheet.stem + SUFFIX)


def _read_draw(path: Path) -> Draw:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("too large")
        stored = json.loads(path.read_bytes())
        require_format(path, stored["format"], FORMAT)
        if (tag := _tag(stored)) == stored["tag"]:
            stored = _from_format_1(stored) if stored["format"] == 1 else stored
            sites = (
                Frame(
                    own["name"],
                    own["by_id"],
                    *(tuple(own[key]) for key in ("rows", "digests", "sizes", "after")),
                )
                for own in stored["sites"]
            )
            cases = (Drawn(**case) for case in stored["cases"])
            return Draw(stored["batch"], tuple(sites), tuple(cases), tuple(stored["shown"]), tag)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the file.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise InputError(f"{path} is damaged or was edited. Restore it, or {_REMAKE}")


def draws_in(folders: Iterable[Path]) -> Iterator[tuple[Path, Draw]]:
    """The sound records in these folders."""
    for folder in dict.fromkeys(folders):
        for path in sorted(folder.glob(f"*{SUFFIX}")):
            try:
                yield path, _read_draw(path)
            except InputError:
                continue


def find_draw(tag: str, sheet: Path | None, folders: Iterable[Path], origin: str) -> Draw:
    """A sheet may have been renamed, or come back to another folder, so its codes name its record."""
    for _, draw in draws_in(folders):
        if draw.tag == tag:
            return draw
    if sheet and beside(sheet).exists():
        _read_draw(beside(sheet))
    raise InputError(
        f"{origin} was drawn with unequal probabilities, and their record is missing: a file ending in "
        f"{SUFFIX}, with the tag {tag}. Put it beside the sheet or in the current folder, or {_REMAKE}"
    )
