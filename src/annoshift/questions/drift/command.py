"""`annoshift drift`, and its options."""

# ruff: noqa: RUF009 (the defaults are descriptors)

from __future__ import annotations

from argparse import ArgumentTypeError
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar

import annoshift
from annoshift.core import options as o
from annoshift.core.settings import OPTIONS
from annoshift.questions.question import OwnOptions, Question
from annoshift.util.errors import InputError

if TYPE_CHECKING:
    from annoshift.report.model import Report


@dataclass(frozen=True, kw_only=True, eq=False)
class SinceWhen(OwnOptions):
    period: o.Choice = o.Choice(
        "dates",
        "day|week|month|quarter|year",
        "a point of the chart (default: as the dates and their number allow)",
    )

    command = "drift"
    reworded: ClassVar[Mapping[str, str]] = {
        "id": "a case's name, which is no input",
        "time": "the date on which each case was graded",
        **{name: OPTIONS[name].help for name in ("date_order", "blank", "weights", "findings")},
        "by": "also look within each subgroup, such as by site",
    }

    def __post_init__(self) -> None:
        if self.settings.time is None:
            raise InputError("Name the column that holds the dates, with --time.")


def _run(files: list[str], fail_since: date | None, **keywords: Any) -> Report[Any]:
    return annoshift.drift(files[0], **keywords)._report(fail_since)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no day. Write it as 2025-07-01") from None


DRIFT = Question(
    name="drift",
    place=6,
    description="Say when grading changed, apart from case mix and measuring.",
    usage=("TABLE --time COL --label COL",),
    examples="""\
  annoshift drift archive.csv --time graded_on --label grade --group patient --html drift.html
  annoshift drift archive.csv --time graded_on --label grade --mlflow --fail-on annotation""",
    run=_run,
    one_table=True,
    options=SinceWhen.options(),
    flags={
        "--fail-since": {
            "type": _day,
            "metavar": "DATE",
            "help": "for --fail-on, pass changes before this day, such as 2025-07-01",
        }
    },
    needs={"--fail-since": "--fail-on"},
    fail_on="exit with 1 if grading changed; also if the data can't tell; or also on any other change",
)
