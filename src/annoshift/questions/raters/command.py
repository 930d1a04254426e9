"""`annoshift raters`, and its options."""

# ruff: noqa: RUF009 (the defaults are descriptors)

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import annoshift
from annoshift.core import options as o
from annoshift.core.settings import OPTIONS
from annoshift.questions.question import OwnOptions, Question

if TYPE_CHECKING:
    from annoshift.report.model import Report


@dataclass(frozen=True, kw_only=True, eq=False)
class WhichRater(OwnOptions):
    rater: o.Text = o.Text("columns", "COL", "in a table with a row for each rating, who gave it")
    raters: o.Names = o.Names("columns", "COLS", "in a table with a row for each case, each rater's column")

    command = "raters"
    reworded: ClassVar[Mapping[str, str]] = {
        "id": "the case: ratings with an equal id are of the same case",
        "show_patients": "name cases in warnings, and list those for a second look in the JSON and in MLflow",
        "reference": "the rater to compare with, or several, as a panel (default: the average rater)",
        "names": "what to call the raters of a file each (default: the files' names)",
        "blank": "an empty label (default: drop; negative among --findings that have -1)",
        **{name: OPTIONS[name].help for name in ("findings", "by", "masks", "boxes", "show_images")},
    }
    instead: ClassVar[Mapping[str, str]] = {
        "weights": "Raters are compared within cases, so the way of sampling can't fake a gap, and their "
        "intervals aren't made for weights. To see the gap in each stratum, give --by."
    }

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """A panel may be a list, which `Settings` gets as its flag would have it."""
        panel = keywords.get("reference")
        if isinstance(panel, Iterable) and not isinstance(panel, str):
            (text,) = o.Names("", "", "").flag_values(list(panel))
            keywords = {**keywords, "reference": text}
        return super().of(keywords)


def _run(files: list[str], **keywords: Any) -> Report[Any]:
    return annoshift.raters(files, **keywords)._report()


RATERS = Question(
    name="raters",
    place=5,
    description="Say which raters grade higher, lower or more noisily than the rest.",
    usage=("TABLE --id COL --rater COL --label COL", "TABLE --raters COLS", "A B ... --id COL --label COL"),
    examples="""\
  annoshift raters ratings.csv --id case --rater reader --label grade --html raters.html
  annoshift raters wide.xlsx --raters ann,bob,gpt --reference ann --out labels.csv
  annoshift raters ann.csv bob.csv cem.csv model.csv --id study --findings edema,effusion \\
      --reference ann,bob,cem

Inputs matter only for raters who share no case with the rest.""",
    run=_run,
    files="a table of ratings (CSV, Excel, Parquet, JSON Lines, Stata, SPSS, SAS), or one for each rater",
    options=WhichRater.options(),
    flags={
        "--out": {
            "metavar": "PATH",
            "help": "write each case's label on a common scale: .csv, .tsv, .xlsx or .parquet",
        }
    },
    fail_on="exit with 1 if a rater stands out, or lies outside a panel's spread; with undecided or any, "
    "also if the data can't tell",
)
