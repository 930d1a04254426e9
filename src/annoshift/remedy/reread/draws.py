"""The record of a draw, which is stored beside its worksheet: the cases, and each one's probability."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from annoshift.util.errors import InputError, require_format

FORMAT = 1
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
    stratum: int
    probability: float
    check: str  # of B's label, which isn't to be seen here


@dataclass(frozen=True)
class Draw:
    reference: str
    domain: str
    by_id: bool
    rows: int  # that the domain had
    digest: str  # of all its cases and labels
    sizes: tuple[int, ...]  # of the strata
    after: tuple[str, ...]  # cases that were re-read before, and so not drawn from
    cases: tuple[Drawn, ...]  # in the sheet's order

    @property
    def tag(self) -> str:
        return digest([json.dumps(asdict(self), sort_keys=True)])

    @property
    def codes(self) -> list[str]:
        tag = self.tag
        return [f"R-{tag}-{number + 1:03}" for number in range(len(self.cases))]

    def text(self) -> str:
        about = (
            "Keep this with the worksheet, but not with the grader. `annoshift diagnose --reread` needs it."
        )
        return (
            json.dumps({"format": FORMAT, "about": about, "tag": self.tag, **asdict(self)}, indent=1) + "\n"
        )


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
        draw = Draw(
            **{key: stored[key] for key in ("reference", "domain", "by_id", "rows", "digest")},
            sizes=tuple(stored["sizes"]),
            after=tuple(stored["after"]),
            cases=tuple(Drawn(**case) for case in stored["cases"]),
        )
        if draw.tag == stored["tag"]:
            return draw
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the file.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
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
