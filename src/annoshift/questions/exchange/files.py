"""Reading and writing a summary's file."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from annoshift.questions.exchange.records import FORMAT, SiteSummary
from annoshift.report import spreadsheets
from annoshift.util.errors import InputError, require_format
from annoshift.util.files import write_text
from annoshift.util.words import short

MOST_BYTES = 2_000_000
_ABOUT = "Counts and means of one site, from `annoshift summarise`. It has no row, id, file name or date."
_AGAIN = "Ask for it again, or make it anew with `annoshift summarise`."
_PLAIN_LIST = re.compile(r"\[(\n[-+\d.e,\s]+)\]")  # of numbers; no string has a line break


def sealed(**parts: Any) -> SiteSummary:
    """A summary of these parts, with its check."""
    summary = SiteSummary(format=1, about=_ABOUT, check="0" * 16, **parts)
    return summary.model_copy(update={"check": summary.digest(without="check")})


def text_of(summary: SiteSummary) -> str:
    """JSON for people too, with each list of numbers on one line."""
    text = summary.model_dump_json(indent=1, exclude_defaults=True)
    return _PLAIN_LIST.sub(lambda found: f"[{' '.join(found[1].split())}]", text) + "\n"


def schema() -> str:
    """As docs/summary.schema.json has it."""
    return json.dumps(SiteSummary.model_json_schema(), indent=1) + "\n"


def read(path: Path) -> SiteSummary:
    try:
        if not path.is_file():
            raise InputError(f"{path} isn't a file. Give a summary that `annoshift summarise` wrote.")
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the file.") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} is past a summary's limit of {MOST_BYTES:,} bytes. Check that it is one.")
    return parse(data, str(path))


def parse(data: bytes | str, origin: str) -> SiteSummary:
    try:
        stored = json.loads(data)
        text = json.dumps(stored)  # whatever encoding an editor or a mail program gave it
    except (ValueError, RecursionError):
        raise InputError(f"{origin} is damaged or isn't a summary: it isn't whole JSON. {_AGAIN}") from None
    if not isinstance(stored, dict) or type(stored.get("format")) is not int:
        raise InputError(f"{origin} isn't a summary. Give a file that `annoshift summarise` wrote.")
    require_format(origin, stored["format"], FORMAT)
    try:
        summary = SiteSummary.model_validate_json(text)
    except ValidationError as error:
        raise damaged(origin, first_fault(error)) from None
    if summary.check != summary.digest(without="check"):
        raise damaged(origin, "its content doesn't match its check")
    return summary


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    what = short(fault["msg"].removeprefix("Value error, "), 120)
    return f"{what}, at {short('.'.join(map(str, fault['loc'])))}" if fault["loc"] else what


def damaged(origin: str, how: str) -> InputError:
    return InputError(f"{origin} is damaged or was edited: {how[0].lower()}{how[1:]}. {_AGAIN}")


def destination(out: Any) -> Path:
    """Checked apart, so that the command stops before the long work."""
    path = Path(out).expanduser()
    if path.suffix.lower() != ".json":
        raise InputError(f"--out is {out}. End its name in .json.")
    if _stored(path) is None:
        spreadsheets.check_free(path)
    return path


def check_replaceable(path: Path, summary: SiteSummary) -> None:
    """Only the same site's summary under the same model is replaced, since others may have answered one."""
    old = _stored(path)
    if old is None or (old.site, old.model, old.answers) != (summary.site, summary.model, summary.answers):
        spreadsheets.check_free(path)


def write(path: Path, summary: SiteSummary) -> None:
    try:
        write_text(path, text_of(summary))
    except OSError as error:
        raise spreadsheets.unwritable(path, error) from None


def _stored(path: Path) -> SiteSummary | None:
    with suppress(InputError):
        return read(path) if os.path.lexists(path) else None
    return None
