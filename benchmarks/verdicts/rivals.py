"""What other readings of the same draw would say. Each answers: is there an annotation shift?"""

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn.preprocessing import scale

from annoshift import Diagnosis
from annoshift.stats.logistic import newton, with_intercept
from benchmarks.verdicts.simulated import Draw

ALPHA = 0.05


def reversal(result: Diagnosis) -> bool | None:
    """The thesis's rule: net direction reverses, significantly in both directions."""
    return None if result.evidence.transfer is None else result.evidence.transfer.reverses


def inputs_and_shares(draw: Draw, result: Diagnosis) -> bool:
    """A drift tool's reading: the labels differ, and a classifier two-sample test passes the inputs."""
    a, b = np.asarray(draw.a.y), np.asarray(draw.b.y)
    if result.scale.kind == "continuous":
        p = stats.ks_2samp(a, b).pvalue
    else:
        p = stats.chi2_contingency([[np.sum(y == v) for v in np.union1d(a, b)] for y in (a, b)]).pvalue
    inputs = result.evidence.inputs
    return bool(p < ALPHA and (inputs is None or inputs.auroc.low <= 0.5))


def conditional(draw: Draw, result: Diagnosis) -> bool:
    """Has P(Y given X) changed? A likelihood-ratio test of an offset and a slope of B's own.

    The model is logistic in X (linear for grades; one per class, with Bonferroni, for unordered classes).
    """
    x = with_intercept(scale(np.vstack([draw.a.X, draw.b.X]).astype(float)))
    y = np.concatenate([np.asarray(draw.a.y), np.asarray(draw.b.y)])
    in_b = np.arange(len(y)) >= len(draw.a.X)
    logistic = result.scale.kind in ("binary", "classes")
    targets = [y == name for name in np.unique(y)] if result.scale.kind == "classes" else [y]
    p_values = []
    for target in (target.astype(float) for target in targets):
        pooled = x @ newton(x, target, 1e-6, logistic=logistic)[0]
        wider = np.column_stack([x, in_b, in_b * pooled])
        own = wider @ newton(wider, target, 1e-6, logistic=logistic)[0]
        if logistic:
            deviances = [-2 * stats.bernoulli.logpmf(target, expit(eta)).sum() for eta in (pooled, own)]
        else:
            deviances = [len(y) * np.log(np.sum((target - eta) ** 2)) for eta in (pooled, own)]
        p_values.append(stats.chi2.sf(deviances[0] - deviances[1], 2))
    return bool(min(p_values) * len(targets) < ALPHA)
