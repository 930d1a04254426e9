"""Weights that give B the case mix of A."""

import numpy as np
from scipy.special import logit

from annoshift.core.arrays import Floats
from annoshift.core.result import Result
from annoshift.questions.reread.cases import Cases
from annoshift.stats.calibration import regress, spline, standardised

_MOST = 20.0  # times the mean weight, before the labels' shares are matched


def mix_differs(result: Result) -> bool:
    found = result.verdict in ("prevalence", "prevalence_and_annotation")
    declared = any(column.case_mix for column in result.columns)
    return found or declared or (result.reread is not None and result.reread.mix_differs)


def case_mix_weights(result: Result, cases: Cases, labels: Floats) -> Floats:
    """The odds of A against B, by B's aligned `labels`, severity and the declared columns. Their mean is 1.

    Severity is left out where the inputs are measured differently, or the re-reads put it in doubt.
    """
    rows, values = cases.rows, cases.scale.values
    y = np.r_[rows.y[rows.in_a], labels]
    columns = [y[:, None] == np.array(values[1:]) if values else spline(y, 3)]
    doubted = result.reread is not None and result.reread.conflict
    if cases.score is not None and result.evidence.severity and result.reason is None and not doubted:
        columns.append(spline(cases.score, 3) if rows.ordered else cases.score)
    if cases.case_mix is not None:
        columns.append(cases.case_mix)
    design = standardised(np.column_stack(columns).astype(float))
    fit = regress(rows.groups, design, rows.in_a, np.ones(len(y), bool), weights=rows.balance)
    weights = np.exp(np.minimum(logit(fit.fitted[rows.in_b].clip(1e-9)), np.log(_MOST)))
    for value in np.unique(labels) if values else ():
        own = labels == value
        weights[own] *= np.mean(y[rows.in_a] == value) / weights[own].sum()
    return np.asarray(weights / weights.mean())
