"""A severity score that is trained to ignore what scanners do, and placebo scores that test whether it does.

The score is a ridge regression with a second penalty, on how far it moves when a picture is altered. A
placebo is fitted in the same way, to a target that has nothing to do with the label. Whatever the real
scanners do moves the placebos about as far as it moves the score, even if it is not among the alterations.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.held_out import InvariantScore
from annoshift.core.scale import Scale
from annoshift.engine.models.folds import spread_over
from annoshift.stats.calibration import centre_domains

_COMPONENTS = 600
_BASIS_ROWS = 2500  # of the pictures, and half as many of their changes
_MOST_ROWS = 20_000  # that the score learns from, and that show the placebos
# The penalties, against a mean squared error: on the weights, for each thousand features;
_RIDGE = 0.3
_EACH = 2.0  # on how far single pictures move;
_MEANS = 300.0  # and on how far they move on average, which is what makes an offset.


def invariant_score(
    embeddings: NDArray[np.float32],
    changes: Sequence[NDArray[np.float32]],
    scale: Scale,
    y: Floats,
    in_b: Bools,
    folds: Ints,
) -> InvariantScore:
    """`changes` has, for each alteration, some pictures' embeddings after it minus those before."""
    from sklearn.utils.extmath import randomized_svd

    sd = embeddings.std(axis=0)
    centre, sd = embeddings.mean(axis=0), np.maximum(sd, max(0.1 * np.median(sd), 1e-6))
    each, means = np.vstack(changes) / sd, np.array([own.mean(axis=0) for own in changes]) / sd
    some = spread_over(np.arange(len(y)), _BASIS_ROWS)
    spanned = [(embeddings[some] - centre) / sd, each[spread_over(np.arange(len(each)), _BASIS_ROWS // 2)]]
    basis = randomized_svd(np.vstack(spanned), _COMPONENTS, n_iter=2, random_state=0)[2].T
    x = (embeddings @ (basis / sd[:, None]) - centre / sd @ basis).astype(float)
    penalty = _RIDGE * len(sd) / 1000 * np.eye(x.shape[1])
    penalty += _EACH * _moments(each @ basis) + _MEANS * _moments(means @ basis)

    rows = np.sort(np.concatenate([spread_over(np.flatnonzero(in_b == b), _MOST_ROWS // 2) for b in (0, 1)]))
    labels = y[:, None] if scale.ordered else (y[:, None] == np.array(scale.values)) * 1.0
    # A placebo's target covaries with the embedding as a random direction of the pictures does.
    variances, axes = np.linalg.eigh(_moments(centre_domains(x[rows], in_b[rows])[1]))
    pulls = axes * np.sqrt(np.maximum(variances, 0))
    score, placebos = np.zeros(labels.shape), np.zeros((len(rows), len(pulls)))
    for fold in np.unique(folds):
        train, shown = rows[folds[rows] != fold], folds[rows] == fold
        _, inputs = centre_domains(x[train], in_b[train])  # so that label shares teach it nothing
        inverse = np.linalg.inv(_moments(inputs) + penalty)
        score[folds == fold] = x[folds == fold] @ (inverse @ (inputs.T @ labels[train] / max(len(train), 1)))
        placebos[shown] = x[rows[shown]] @ inverse @ pulls
    return InvariantScore(score[:, 0] if scale.ordered else score, rows, placebos)


def _moments(rows: NDArray[np.floating]) -> Floats:
    return np.asarray(rows.T @ rows / max(len(rows), 1), dtype=float)
