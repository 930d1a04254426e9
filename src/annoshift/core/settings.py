"""Every option of a diagnosis, declared once. The keywords, the flags and a result's settings follow."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from annoshift.core import options as o
from annoshift.core.rules import Declared
from annoshift.util.errors import InputError
from annoshift.util.words import fold, listing, name_key, quote

Mark = Literal[".", ","]

UNWEIGHTED = (
    "a reference standard and aligned labels are about the cases at hand, and not the population they stand "
    "for. Leave out --weights for this step."
)
_MARKS: dict[str, Mark] = {"point": ".", ".": ".", "comma": ",", ",": ","}
_TABLE_SUFFIXES = ".csv .tsv .txt .xlsx .xls .ods .parquet .gz .jsonl .dta .sav .zsav .sas7bdat .xpt"


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """What the user said about their data and the method, checked, whether it came from Python or flags."""

    label: o.Text = o.Text("columns", "COL", "the label: yes or no, a grade, a class or a number")
    domain: o.Text = o.Text("columns", "COL", "in one table, the column that names each row's site or grader")
    reference: o.Text = o.Text(
        "columns",
        "NAME",
        "the domain to compare with (default: the first of two; of more, the others pooled)",
    )
    group: o.Text = o.Text("columns", "COL", "rows of one patient (default: a column such as patient_id)")
    id: o.Text = o.Text("columns", "COL", "a case's name within its domain")
    paired: o.Switch = o.Switch("columns", "", "both sides labelled the same cases, matched by id", False)
    features: o.Names = o.Names("columns", "COLS", "the inputs (default: all other columns)")
    ignore: o.Names = o.Names("columns", "COLS", "columns to leave out")
    score: o.Text = o.Text("columns", "COL", "your own model's held-out output, as the severity score")
    case_mix: o.Names = o.Names(
        "columns", "COLS", "columns, such as age, that describe the patients and not the measuring"
    )
    text: o.Text = o.Text("columns", "COL", "free text, such as a report, as the input")
    weights: o.Text = o.Text("columns", "COL", "survey or sampling weights")
    by: o.Text = o.Text("columns", "COL", "also give the gap within each subgroup, such as by sex")
    findings: o.Names = o.Names(
        "columns", "COLS", "several labels, in place of --label; with it, items of its lists"
    )

    masks: o.Text = o.Text("outlines", "COL", "a manifest's column of mask files, in place of --label")
    boxes: o.Names = o.Names(
        "outlines", "X0,Y0,X1,Y1", "the columns of corners, in a table with a row for each box"
    )

    time: o.Text = o.Text("dates", "COL", "in one table, the date on which each case was graded")
    at: o.Names = o.Names(
        "dates", "DAYS", "with --time, compare the cases before and from this day, or these"
    )
    date_order: o.Choice = o.Choice("dates", "dmy|mdy|ymd", "for dates such as 01/02/2025")

    cut: o.Text = o.Text("labels", "VALUE", "positive means a label of this value or more")
    positive: o.Names = o.Names(
        "labels", "NAMES", "the labels that count as positive, or the class to outline"
    )
    negative: o.Names = o.Names("labels", "NAMES", "labels that may look positive, but aren't")
    order: o.Names = o.Names("labels", "NAMES", "labels in words, lowest first")
    label_kind: o.Text = o.Text(
        "labels", "KIND", "binary, grades, continuous or classes (default: as the labels look)"
    )
    label_b: o.Text = o.Text("labels", "COL", "B's label column, where it differs")
    cut_b: o.Text = o.Text("labels", "VALUE", "B's cut, where it differs")
    uncertain: o.Choice = o.Choice(
        "labels", "drop|negative|positive", "a label of -1 beside 0 and 1 (default: in a manifest, drop)"
    )
    blank: o.Choice = o.Choice(
        "labels", "drop|negative", "an empty label (default: drop; negative in a manifest that has -1)"
    )

    missing: o.Names = o.Names("files", "VALUES", "more spellings of missing; COL=VALUE holds for one column")
    names: o.Names = o.Names("files", "NAMES", "what to call the domains (default: the files' names)")
    columns: o.Names = o.Names("files", "NAMES", "column names, for files with no header")
    labels: o.Text = o.Text(
        "files", "FILE", "the table of labels for A's .npy embeddings (default: the one of the same name)"
    )
    labels_b: o.Text = o.Text("files", "FILE", "the same for B")
    sheet: o.Text = o.Text("files", "NAME", "the sheet of a workbook")
    sheet_b: o.Text = o.Text("files", "NAME", "B's sheet, where it differs")
    encoding: o.Text = o.Text("files", "NAME", "such as cp1252 (default: detected)")
    decimal: o.Text = o.Text("files", "MARK", "point or comma (default: detected)")

    encoder: o.Network = o.Network(
        "images",
        "NAME",
        "a timm or Hugging Face model, a .safetensors file or NAME=FILE (default: resnet18 for grey, "
        "dinov2 for colour); with --text, a sentence encoder",
    )
    image_size: o.Pixels = o.Pixels(
        "images",
        "N",
        "the shorter side, in pixels, that images are resized to (default: their own, up to 224)",
    )
    colour: o.Choice = o.Choice(
        "images", "keep|drop", "the images' colour (default: kept if every domain has it)"
    )
    patient_pattern: o.Text = o.Text("images", "REGEX", "its first group finds the patient in a file's name")
    cache: o.Folder = o.Folder("images", "FOLDER", "where embeddings are kept between runs, or off")
    show_images: o.Switch = o.Switch(
        "images", "", "put single patients' images in the report", False, recorded=False
    )

    reread: o.Tables = o.Tables(
        "second opinions", "FILE", "a sheet of `annoshift reread`, filled in; there may be several"
    )
    same_reader: o.Switch = o.Switch(
        "second opinions", "", "the reader grades as A's graders did, so no control cases are needed", False
    )
    standard: o.Tables = o.Tables(
        "second opinions", "COL|FILE", "a reference standard, such as a biopsy, on some cases of each domain"
    )

    same_instruments: o.Switch = o.Switch(
        "method", "", "the inputs are measured alike, so any difference in them is the patients'", False
    )
    tolerance: o.GapSize = o.GapSize(
        "method",
        "SIZE",
        "the largest gap that you would pool across: a share (0.05 is 5 points), grades or label units; for "
        "outlines, a share of what is drawn (default: 0.1)",
    )
    harmonise: o.Switch = o.Switch("method", "", "look for a correction of inputs that differ", True)
    seed: o.Seed = o.Seed("method", "N", "for the folds and the draw (default: 0)", 0)
    rules: o.Thresholds = o.Thresholds(
        "method", "RULES", "other thresholds for the verdict, such as gap_margin=0.1"
    )
    show_patients: o.Switch = o.Switch(
        "method", "", "let warnings name patients, cases and image files", False, recorded=False
    )
    scheduler: o.Address = o.Address(
        "method",
        "ADDRESS",
        "a Dask scheduler, for embedding images and comparing many domains",
        recorded=False,
    )
    progress: o.Callback = o.Callback("", "", "called with a few words as each step starts", recorded=False)

    def __post_init__(self) -> None:
        from annoshift.core.scale import KINDS  # here, so that --help needn't import NumPy

        if self.label_kind not in (None, *KINDS):
            raise InputError(f"--label-kind is {quote(self.label_kind)}. Use one of {listing(KINDS)}.")
        if self.decimal not in (None, *_MARKS):
            raise InputError(f"--decimal is {quote(self.decimal)}. Use 'point' or 'comma'.")
        if self.at and (self.domain or self.paired or not self.time):
            raise InputError("--at cuts one table by its dates. Give it --time, and no --domain or --paired.")
        if self.features and self.ignore:
            raise InputError("--features and --ignore both choose the input columns. Give only one.")
        if self.positive and (self.order or self.cut is not None):
            raise InputError("--positive already says which labels count. Leave out --order and --cut.")
        if self.negative and not (self.positive or (self.findings and self.label)):
            raise InputError("--negative only goes with --positive. Name the positive labels too.")
        if both := [name for name in self.negative if fold(name) in map(fold, self.positive)]:
            raise InputError(f"--positive and --negative both name {quote(both[0])}. Leave it out of one.")
        if self.label_kind not in (None, "binary") and (self.positive or self.cut or self.cut_b):
            raise InputError(
                f"--cut and --positive make a binary label. Leave out --label-kind {self.label_kind}."
            )
        if self.weights and self.standard:
            raise InputError(f"--standard can't use --weights: {UNWEIGHTED}")
        if self.text and (self.image_size or self.patient_pattern or self.colour):
            raise InputError("--text makes text the input. Leave out the flags that are meant for images.")
        column = self.standard_column
        if column and name_key(column) in map(name_key, (*self.features, *self.case_mix)):
            raise InputError(
                f"--standard is {quote(column)}, so that can't be an input too. Leave it out there."
            )

    @property
    def recorded(self) -> dict[str, Any]:
        """The keywords that repeat the run, as the user gave them."""
        given = vars(self)["_given"]
        values = {name: option.record(given[name]) for name, option in OPTIONS.items() if option.recorded}
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def standard_column(self) -> str | None:
        """The column that --standard names, if it names no file."""
        if len(self.standard) != 1 or not isinstance(name := self.standard[0], str):
            return None
        path = Path(name).expanduser()
        return None if path.suffix.lower() in _TABLE_SUFFIXES.split() or os.access(path, os.F_OK) else name

    @property
    def declared(self) -> Declared:
        return Declared(self.same_instruments, self.tolerance)

    @property
    def asks_for_images(self) -> bool:
        return not self.text and bool(self.encoder or self.image_size or self.patient_pattern or self.colour)

    @property
    def mark(self) -> Mark | None:
        return _MARKS.get(self.decimal or "")

    @property
    def declared_labels(self) -> tuple[str, ...]:
        """Those that a flag names, which are labels even if they look like a gap, as NA does."""
        return (*self.order, *self.positive, *self.negative)

    def missing_in(self, column: str) -> frozenset[str]:
        """The extra spellings of "missing" in one column: `VALUE` holds for all, `COLUMN=VALUE` for one."""
        entries = (entry.rpartition("=") for entry in self.missing)
        return frozenset(
            fold(value) for name, _, value in entries if not name or name_key(name) == name_key(column)
        )


OPTIONS: dict[str, o.Option[Any, Any]] = {
    name: option for name, option in vars(Settings).items() if isinstance(option, o.Option)
}
