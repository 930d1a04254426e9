"""`annoshift pool`, and its options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import annoshift
from annoshift.core.settings import OPTIONS
from annoshift.questions.question import OwnOptions, Question

if TYPE_CHECKING:
    from annoshift.report.model import Report

_OF_TWO_DOMAINS = (
    *("domain", "paired", "time", "at", "date_order", "negative", "label_b", "cut_b", "blank"),
    *("names", "labels_b", "sheet_b", "reread", "same_reader"),
)
_REFUSED = {
    "weights": "It scores the recipes on the cases at hand. Name the column with --ignore.",
    "tolerance": "It measures what pooling costs, so it needs no limit on the gap. Leave it out.",
    "harmonise": "It takes the inputs as they are. Leave it out.",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class HowToTrain(OwnOptions):
    command, instead = "pool", _REFUSED
    reworded: ClassVar[Mapping[str, str]] = {
        **{name: OPTIONS[name].help for name in _OF_TWO_DOMAINS},
        "reference": "the domain whose labels the model must predict (default: the first of two)",
        "score": "your own model's held-out output, as one more input",
        "scheduler": "a Dask scheduler, for embedding images and for the folds",
    }

    @property
    def recorded(self) -> dict[str, Any]:
        return self.settings.recorded


def _run(files: list[str], **keywords: Any) -> Report[Any]:
    return annoshift.pool(files, **keywords)._report()


POOL = Question(
    name="pool",
    place=3,
    description="Say how to train on both sites, by trying five recipes on A's held-out patients.",
    usage=("A B --label COL", "ALL --domain COL --reference NAME --label COL"),
    examples="""\
  annoshift pool delft.csv leiden.csv --label grade --group patient --out pooled.csv --html pool.html
  annoshift pool all.csv --domain site --reference delft --label grade --cut 2

A is the site whose labels the model must predict. --out never overwrites a file.""",
    run=_run,
    options=HowToTrain.options(),
    flags={
        "--out": {
            "metavar": "PATH",
            "help": "write both sites, ready for the best recipe: .csv, .tsv, .xlsx or .parquet",
        }
    },
    fail_on="exit with 1 if pooling the sites as they are is clearly worse than the best recipe; also if the "
    "data can't tell whether B helps; or unless B is shown to help",
)
