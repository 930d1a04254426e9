"""The model that every recipe trains: a penalised linear head on encoded inputs.

`lines.py` writes the same steps out in scikit-learn, for the user. Change the two together.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from annoshift.core.arrays import Floats, Ints
from annoshift.core.scale import Scale
from annoshift.engine.models.learners import ridge_penalty
from annoshift.stats.logistic import newton, with_intercept
from annoshift.util.errors import InputError

MOST_CATEGORIES = 30  # a column's rarer categories share one indicator
MOST_SDS = 5  # wild values are pulled in to this
_COMPONENTS = 256
_WIDE = 300  # more features than this are reduced to their leading principal components
_LEAST_PENALTY = 0.3  # of a logistic head, whose classes may be separable

Head = Callable[[Floats], Floats]  # from encoded inputs to predicted targets


@dataclass(frozen=True)
class Encoding:
    """How a table's inputs become numbers. It sees no label, so it is fitted outside the folds."""

    numbers: tuple[str, ...]
    categories: tuple[str, ...]
    gaps: bool  # some number is missing
    scaled: bool  # a text's embedding isn't, since its first dimensions rightly count for most
    width: int  # at most, before any reduction

    @classmethod
    def of(cls, inputs: pd.DataFrame, *, text: bool) -> Encoding:
        numbers = inputs.select_dtypes("number")
        categories = inputs.drop(columns=numbers.columns)
        gaps = int(numbers.isna().any().sum())
        width = numbers.shape[1] + gaps + int(categories.nunique(dropna=False).clip(0, MOST_CATEGORIES).sum())
        embedding_alone = text and numbers.columns.str.startswith("embedding ").all()
        return cls(tuple(numbers.columns), tuple(categories.columns), gaps > 0, not embedding_alone, width)

    @property
    def reduced(self) -> bool:
        return self.width > _WIDE

    def applied(self, inputs: pd.DataFrame) -> Floats:
        """Fitted on these rows."""
        from sklearn.compose import make_column_transformer
        from sklearn.decomposition import PCA
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

        filled = [SimpleImputer(add_indicator=True, keep_empty_features=True)] * self.gaps
        clip = FunctionTransformer(np.clip, kw_args={"a_min": -MOST_SDS, "a_max": MOST_SDS})
        encode = make_column_transformer(
            (make_pipeline(*filled, StandardScaler(with_std=self.scaled), clip), list(self.numbers)),
            (OneHotEncoder(max_categories=MOST_CATEGORIES), list(self.categories)),
            sparse_threshold=0,
        )
        with np.errstate(all="ignore"):
            x = encode.fit_transform(inputs)
        if not np.isfinite(x).all():
            raise InputError("Some inputs are too large to square. Rescale them, or name them with --ignore.")
        if self.reduced:
            x = PCA(min(_COMPONENTS, *x.shape), iterated_power=2, random_state=0).fit(x).transform(x)
        return np.asarray(x, dtype=float)


def as_targets(scale: Scale, y: Floats) -> Floats:
    """A column of labels, or for unordered classes a column of indicators for each."""
    return y[:, None] if scale.ordered else np.asarray(y[:, None] == np.array(scale.values), dtype=float)


@dataclass(frozen=True)
class Penalty:
    least_squares: float
    of_head: float  # to two digits, so that the user's lines can give it exactly

    @classmethod
    def chosen(cls, scale: Scale, x: Floats, targets: Floats, folds: Ints) -> Penalty:
        """By cross-validation on the rows whose fold isn't −1."""
        penalty, error = ridge_penalty(x, targets, folds)
        # A logistic fit weighs each row by p(1 − p), which averages to the squared error.
        own = penalty if scale.numeric else max(penalty * error, _LEAST_PENALTY)
        return cls(penalty, float(f"{own:.2g}"))

    @property
    def site_weight(self) -> int:
        """A site's column is made so large that the penalty hardly holds its term back."""
        return math.ceil(3 * math.sqrt(self.of_head))


def fit(scale: Scale, x: Floats, targets: Floats, weights: Floats | None, penalty: Penalty) -> Head:
    """Ridge regression for grades and numbers, and else logistic regression. Targets may be probabilities."""
    if not scale.ordered:
        return _multinomial(x, targets if weights is None else targets * weights[:, None], penalty.of_head)
    logistic = not scale.numeric
    found, _ = newton(
        with_intercept(x), targets[:, 0], penalty.of_head, logistic=logistic, weights=weights, tolerance=1e-3
    )
    link = expit if logistic else np.asarray
    return lambda new: np.asarray(link(found[0] + new @ found[1:]))[:, None]


def _multinomial(x: Floats, weighted: Floats, penalty: float) -> Head:
    """A case counts once for each class that it may have."""
    from sklearn.linear_model import LogisticRegression

    rows, classes = np.nonzero(weighted)
    seen, model = np.unique(classes), LogisticRegression(C=1 / penalty, solver="newton-cg")
    if len(seen) > 1:
        with warnings.catch_warnings(action="ignore"):  # the held-out loss judges the fit
            model.fit(x[rows], classes, weighted[rows, classes])

    def predict(new: Floats) -> Floats:
        chances = np.zeros((len(new), weighted.shape[1]))
        chances[:, seen] = model.predict_proba(new) if len(seen) > 1 else 1.0
        return chances

    return predict
