"""The summary's format. These records check a file as it is read, and give its published schema.

A file is untrusted: every number, name and list in it is bounded, and none of them is a path or code.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from annoshift.read import limits

FORMAT = 1
MOST_LEVELS = 21  # of a label
MOST_FEATURES = 128  # numbers and categories, over all columns
MOST_CATEGORIES = 30  # of one column
MOST_CORRELATED = 160
MOST_BANDS = 10
LONGEST_NAME = 200
OCTILES = (-1.15, -0.67, -0.32, 0.0, 0.32, 0.67, 1.15)
_CONTROLS = r"\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"  # which could rewrite a terminal's text

Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Size = Annotated[float, Field(ge=0, le=1e30)]
Scale = Annotated[float, Field(ge=1e-30, le=1e30)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=2 * limits.MAX_ROWS)]
Name = Annotated[str, StringConstraints(max_length=LONGEST_NAME, pattern=f"^[^{_CONTROLS}]*$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,16}$")]
Numbers = Annotated[list[Number], Field(max_length=200)]
Counts = Annotated[list[Count], Field(max_length=200)]
Names = Annotated[list[Name], Field(max_length=limits.MAX_CLASSES)]
Matrix = Annotated[list[Numbers], Field(max_length=200)]
Blurred = Annotated[tuple[Number, Size], Field(description="A mean with noise added, and that noise's SD.")]
EachBlurred = Annotated[list[Blurred], Field(max_length=200)]


def require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} don't fit the rest")


def is_triangle(rows: Sequence[Sequence[float]], size: int) -> bool:
    return list(map(len, rows)) == list(range(1, size + 1))


def _rising(values: Sequence[float]) -> bool:
    return list(values) == sorted(set(values))


class Record(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    def digest(self, *, without: str = "") -> str:
        text = self.model_dump_json(exclude={without}, exclude_defaults=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


class Rule(Record):
    """The flags by which the site's user said how to read the labels."""

    cut: Name | None = None
    positive: Names = []
    negative: Names = []
    order: Names = []


class Label(Record):
    """The first site's scale, with only the labels that at least 5 patients have."""

    kind: Literal["binary", "grades", "continuous", "classes"]
    levels: Annotated[Names, Field(max_length=MOST_LEVELS)] = []
    values: Numbers = []
    """Each level's number."""
    cuts: Annotated[Numbers, Field(max_length=3)] = []
    """A continuous label's quartiles, rounded."""
    before_cut: Numbers = []
    """With --cut, the common grades that it was applied to."""

    @property
    def size(self) -> int:
        """The levels, or a continuous label's stretches between cuts."""
        return len(self.levels) or len(self.cuts) + 1

    @property
    def splits(self) -> int:
        return self.size - (self.kind != "classes")

    @property
    def gaps(self) -> int:
        """One for each boundary or class, and then one for the mean of grades or of a continuous label."""
        return self.splits + (self.kind in ("grades", "continuous"))

    @property
    def scores(self) -> int:
        return self.size if self.kind == "classes" else 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        continuous = self.kind == "continuous"
        require(len(set(self.levels)) == len(self.levels) == len(self.values), "labels")
        require(bool(self.cuts) == continuous != bool(self.levels) and self.size > 1, "labels")
        require(_rising(self.values) and _rising(self.cuts), "labels")
        require(self.kind != "binary" or self.values == [0, 1], "labels")
        return self


class Column(Record):
    """An input. Its features are its standardised value, or each category and `other`; and then `blank`."""

    name: Name
    categories: Annotated[Names, Field(max_length=MOST_CATEGORIES)] = []
    """Those of at least 5 patients, the commonest first. A column of numbers has none."""
    constant: bool = False
    """It has one value, which isn't sent. Its feature is whether a row differs from its site's commonest."""
    centre: Number = 0.0
    scale: Scale = 1.0
    case_mix: bool = False
    weights: Matrix = []
    """For each score, of each feature. There are none if the model doesn't use the column."""

    @property
    def numeric(self) -> bool:
        return not (self.categories or self.constant)

    @property
    def width(self) -> int:
        """What it counts towards the limit on a site's features."""
        return len(self.categories) or 1

    @property
    def features(self) -> int:
        return len(self.categories) + 2


class Encoder(Record):
    """How images or texts became numbers. It is only compared with the other site's, and never loaded."""

    of: Literal["images", "text"]
    name: Annotated[str, StringConstraints(pattern=r"^[\w./:-]{0,100}$")]
    fingerprint: Digest
    image_size: Annotated[int, Field(ge=1, le=512)] | None = None
    colour: bool = False


class Calibration(Record):
    """A regression of a label on the scores: logistic, or linear for a continuous label's mean."""

    knots: Annotated[Numbers, Field(max_length=4)] = []
    coefficients: Numbers


class Model(Record):
    """The first site's model. A score is the features times their weights, plus an intercept."""

    label: Label
    encoder: Encoder | None = None
    embedding: bool
    """The columns are an embedding's dimensions."""
    own_score: Literal["number", "probability"] | None = None
    """The first column is the output of the user's own model."""
    columns: Annotated[list[Column], Field(min_length=1, max_length=MOST_FEATURES)]
    omitted: Count = 0
    """The columns of a table that there was no room for."""
    intercepts: Numbers
    calibrations: Annotated[list[Calibration], Field(max_length=MOST_LEVELS + 1)]
    slopes: Annotated[list[Scale], Field(max_length=MOST_LEVELS + 1)] = []
    """For each gap of an ordered label: how far the fitted values move for each unit that the labels do."""
    unmixing: Matrix = []
    """For unordered classes, the confusion matrix's inverse."""
    bands: Annotated[Numbers, Field(max_length=MOST_BANDS - 1)] = []
    """The scores that part the bands of the figure. Classes go by the one that a case looks like."""

    def has_histogram(self, column: Column) -> bool:
        return column.numeric and (column.case_mix or not self.embedding)

    @model_validator(mode="after")
    def _check(self) -> Self:
        label, columns = self.label, self.columns
        classes = label.size * (label.kind == "classes")
        require(len({own.name for own in columns}) == len(columns), "columns")
        require(sum(own.width for own in columns) <= MOST_FEATURES, "columns")
        for own in columns:
            require(len(set(own.categories)) == len(own.categories), "categories")
            require(not (own.constant and own.categories), "categories")
            require(list(map(len, own.weights)) in ([], [own.features] * label.scores), "weights")
        require(len(self.intercepts) == label.scores, "weights")
        require(len(self.calibrations) == label.splits + (label.kind == "continuous"), "calibrations")
        for curve in self.calibrations:
            terms = classes or max(len(curve.knots) - 1, 1)
            require(_rising(curve.knots) and len(curve.coefficients) == terms + 1, "calibrations")
        require(len(self.slopes) == (0 if classes else label.gaps), "calibrations")
        require(list(map(len, self.unmixing)) == [classes] * classes and _rising(self.bands), "calibrations")
        return self


class Errors(Record):
    """How sure the first site's model is."""

    auroc: tuple[Share, Share]
    """How well the score ranks that site's labels, held out, and its standard error."""
    gaps: Annotated[list[Matrix], Field(max_length=MOST_LEVELS + 1)]
    """For each gap, a triangular root of the covariance of: the mean label, its mean less the fitted value
    and less the unmixed one, the calibration's gain, and the slope or the confusion matrix's row."""
    kurtoses: Annotated[list[Annotated[float, Field(ge=1, le=1e4)]], Field(max_length=200)]
    """Of each score, and then of each column."""
    correlated: Annotated[Counts, Field(max_length=MOST_CORRELATED)]
    """The features that vary, by their places."""
    correlations: Annotated[list[list[Annotated[float, Field(ge=-1, le=1)]]], Field(max_length=200)]
    """Of the scores and those features, as a lower triangle, with noise added."""


class GapTotals(Record):
    """What one gap takes of a site."""

    fitted: Blurred | None = None
    """The label that the model expects. That of grades follows from their boundaries'."""
    unmixed: Blurred | None = None
    doubt: Blurred | None = None
    """The variance that the model expects of a yes or no."""
    variances: tuple[Blurred, Blurred]
    """Of the label less the fitted value, and less the unmixed one."""


class Clustering(Record):
    """By how much patients with several rows inflate the variance of each kind of mean."""

    label: Annotated[float, Field(ge=1, le=1e7)] = 1.0
    residual: Annotated[float, Field(ge=1, le=1e7)] = 1.0
    score: Annotated[float, Field(ge=1, le=1e7)] = 1.0
    inputs: Annotated[float, Field(ge=1, le=1e7)] = 1.0


class Totals(Record):
    """A site's counts and means, under the first site's model."""

    rows: Annotated[Count, Field(ge=10)]
    patients: Annotated[Count, Field(ge=10)]
    clustering: Clustering
    labels: Counts
    """The rows with each level, or between each two cuts. None stands for 1 to 4 patients."""
    support: Counts
    """The patients on the rarer side of each boundary or class, rounded down to a multiple of 5."""
    continuous: tuple[Number, Scale] | None = None
    """A continuous label's mean and SD."""
    unlabelled: Annotated[float, Field(ge=0, le=0.99)] = 0.0
    """The share of the cases whose label is blank, beyond a random rest."""
    scores: EachBlurred
    score_variances: EachBlurred
    covariances: EachBlurred
    """Of each boundary or class with its score."""
    gaps: Annotated[list[GapTotals], Field(max_length=MOST_LEVELS + 1)]
    bands: Annotated[list[Counts], Field(max_length=MOST_LEVELS)]
    """The rows in each band with each label, with noise added, as multiples of 5."""
    band_means: EachBlurred = []
    """A continuous label's mean in each band."""
    inputs: Annotated[list[EachBlurred], Field(max_length=MOST_FEATURES)]
    """Each column's features' means; and for a column of numbers, then its variance. A small site stops
    after the first few columns."""
    histograms: Annotated[list[Counts], Field(max_length=MOST_FEATURES)]
    """For each of those columns that holds numbers, outside an embedding: the rows between a normal's octiles
    about the first site's centre, with noise added, as multiples of 5."""

    def check_against(self, model: Model) -> None:
        label, classes = model.label, model.label.kind == "classes"
        bands = label.size if classes else len(model.bands) + 1
        require(len(self.labels) == label.size and self.patients <= self.rows == sum(self.labels), "counts")
        require(len(self.support) == len(self.covariances) == label.splits, "counts")
        require(all(own <= self.patients for own in self.support), "counts")
        require((self.continuous is not None) == (label.kind == "continuous"), "means")
        require(len(self.scores) == len(self.score_variances) == label.scores, "scores")
        require(list(map(len, self.bands)) == [label.size] * bands, "bands")
        require(len(self.band_means) == bands * (label.kind == "continuous"), "bands")
        require(len(self.gaps) == label.gaps and 0 < len(self.inputs) <= len(model.columns), "means")
        for k, gap in enumerate(self.gaps):
            given = [own is not None for own in (gap.fitted, gap.unmixed, gap.doubt)]
            require(given == [k < len(model.calibrations), classes, k < label.splits], "means")
        require(len(self.histograms) == len(self.inputs), "histograms")
        for column, means, counts in zip(model.columns, self.inputs, self.histograms, strict=False):
            require(len(counts) == (len(OCTILES) + 1) * model.has_histogram(column), "histograms")
            require(len(means) == column.features + column.numeric, "means")


class Estimates(Record):
    """Estimates, with two triangular roots that add up to their covariance."""

    values: Numbers
    of_draw: Matrix
    """The error that more re-reads would lessen."""
    of_site: Matrix

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(all(is_triangle(own, len(self.values)) for own in (self.of_draw, self.of_site)), "re-reads")
        return self


class Rereads(Record):
    """What one reader made of a sample of the site's cases, weighted to the whole site."""

    read: Annotated[Counts, Field(min_length=1)]
    """The cases that were read by the end of each batch."""
    unanswered: Count
    """Of the last batch."""
    patients: Annotated[Count, Field(ge=10)]
    population: Annotated[float, Field(ge=1, le=1e8)]
    weighted: bool
    ungradable: Annotated[float, Field(ge=0, le=0.99)] = 0.0
    """The share that got no grade. 1 to 4 patients count as 4."""
    masked: bool
    """A cell of the site's labels against the reader's had 1 to 4 patients, and was hidden."""
    splits: Estimates
    """For each boundary or class: the site's share, and the shares that the reader moved in and out."""
    continuous: Estimates | None = None
    """The site's and the reader's mean, their covariance, and their variances."""
    confusion: Annotated[list[Annotated[list[Share], Field(max_length=200)]], Field(max_length=200)] = []

    def check_against(self, label: Label) -> None:
        classes = label.size * (label.kind == "classes")
        require(self.read == sorted(self.read) and self.patients <= self.read[-1], "re-reads")
        require(len(self.splits.values) == 3 * label.splits, "re-reads")
        require(all(0 <= share <= 1.5 for share in self.splits.values), "re-reads")
        of_label = len(self.continuous.values) if self.continuous else 0
        require(of_label == 5 * (label.kind == "continuous"), "re-reads")
        require(list(map(len, self.confusion)) == [classes] * classes, "re-reads")


class SiteSummary(Record):
    """What `annoshift summarise` writes. The first site's has its model, and another's answers that."""

    format: Literal[1]
    about: Name
    name: Name | None = None
    """The site's, only if its user gave one."""
    site: Digest
    """A digest of all its rows together, by which the same site is noticed if it comes twice."""
    rule: Rule
    model: Model | None = None
    errors: Errors | None = None
    answers: Digest | None = None
    """The digest of the model that this answers."""
    totals: Totals
    rereads: Rereads | None = None
    check: Digest
    """The digest of all the rest, by which damage shows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.model is None) == (self.errors is None) != (self.answers is None), "parts")
        if self.model and (errors := self.errors):
            label, columns = self.model.label, self.model.columns
            self.check_against(self.model)
            require(len(self.totals.inputs) == len(columns), "means")
            require(len(errors.gaps) == label.gaps, "errors")
            require(all(is_triangle(own, 4 + label.scores) for own in errors.gaps), "errors")
            require(len(errors.kurtoses) == label.scores + len(columns), "errors")
            features = sum(own.features for own in columns)
            require(_rising([*errors.correlated, features]), "correlations")
            require(is_triangle(errors.correlations, label.scores + len(errors.correlated)), "correlations")
        return self

    def check_against(self, model: Model) -> None:
        self.totals.check_against(model)
        if self.rereads:
            self.rereads.check_against(model.label)
