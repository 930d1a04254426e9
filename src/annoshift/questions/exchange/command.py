"""`annoshift summarise` and `annoshift combine`, and their options."""

# ruff: noqa: RUF009 (the defaults are descriptors)

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import annoshift
from annoshift.core import options as o
from annoshift.core.rereaders import FIRST_BATCH
from annoshift.core.settings import OPTIONS
from annoshift.questions.question import Done, OwnOptions, Question

if TYPE_CHECKING:
    from annoshift.report.model import Report

_OF_COMBINE = ("names", "case_mix", "same_instruments", "tolerance", "rules", "progress")


@dataclass(frozen=True, kw_only=True, eq=False)
class AtOneSite(OwnOptions):
    name: o.Text = o.Text(
        "summary", "NAME", "the site's name (default: none, and combine goes by the file's)"
    )
    show: o.Names = o.Names("second opinions", "COLS", "with --draw, columns for the reader to see")

    command = "summarise"
    reworded: ClassVar[Mapping[str, str]] = {
        "id": "a case's name, by which the reader looks it up; it never leaves the site",
        "negative": OPTIONS["negative"].help,
        "blank": OPTIONS["blank"].help,
        "cut_b": "with --against, this site's cut, where it differs from the first site's",
        "reread": "a sheet of --draw, filled in; there may be several",
        "same_instruments": "the inputs are in the first site's units, however much they differ",
    }
    instead: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("tolerance", "rules"), "Give it to `annoshift combine`."),
        "harmonise": "Summaries correct no inputs. Leave it out.",
    }


@dataclass(frozen=True, kw_only=True, eq=False)
class OfSummaries(OwnOptions):
    command = "combine"
    reworded: ClassVar[Mapping[str, str]] = {"names": "what to call the sites (default: as their files say)"}

    @classmethod
    def options(cls) -> dict[str, o.Option[Any, Any]]:
        return {name: own for name, own in super().options().items() if name in _OF_COMBINE}


def _summarise(files: list[str], out: str | None, draw: str | None, **keywords: Any) -> Done:
    from annoshift.report.spreadsheets import free_name

    if out is None and draw is None:
        out = str(free_name("summary").with_suffix(".json"))
    summary = annoshift.summarise(files[0], out, draw=draw, **keywords)
    return Done(str(summary), summary.warnings)


def _combine(files: list[str], **keywords: Any) -> Report[Any]:
    return annoshift.combine(files, **keywords)._report()


SUMMARISE = Question(
    name="summarise",
    place=7,
    description="Write one site's counts and means, for sites that can't share their rows.",
    usage=("A --label COL --out a.json", "B --label COL --against a.json --out b.json"),
    examples="""\
  annoshift summarise delft.csv --label grade --group patient --out delft.json
  annoshift summarise leiden.csv --label grade --group patient --against delft.json --out leiden.json
  annoshift combine delft.json leiden.json

To measure a gap, each site adds --draw sheet.csv, one reader grades both sheets, and each site then
summarises again with --reread sheet.csv.""",
    run=_summarise,
    one_table=True,
    files="the site's table, .npy, or a manifest of images or their folder",
    options=AtOneSite.options(),
    flags={
        "--against": {"metavar": "FILE", "help": "the first site's summary, to answer it"},
        "--out": {"metavar": "PATH", "help": "where the summary goes (default: summary.json)"},
        "--draw": {
            "metavar": "PATH",
            "help": "write a blind sheet of this site's cases for a reader: .csv, .tsv, .xlsx or .html",
        },
        "--cases": {"type": int, "metavar": "N", "help": f"how many to draw (default: {FIRST_BATCH // 2})"},
    },
)

COMBINE = Question(
    name="combine",
    place=8,
    description="Diagnose sites from their summaries, without their rows.",
    usage=("A.json B.json [MORE ...]",),
    examples="""\
  annoshift combine delft.json leiden.json --html report.html
  annoshift combine delft.json leiden.json utrecht.json --tolerance 0.05 --fail-on annotation""",
    run=_combine,
    files="the first site's summary, and each answer to it",
    options=OfSummaries.options(),
    fail_on="exit with 1 if annotation shift is detected; also if the data can't tell; or on any verdict but "
    "no_shift",
)
