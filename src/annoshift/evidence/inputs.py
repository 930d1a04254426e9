"""The input diagnostic: do the inputs differ, and by more than severity explains?"""

import numpy as np

from annoshift.domain import Floats
from annoshift.evidence.calibration import log_odds, regress, spline, standardised
from annoshift.evidence.findings import Estimate, Inputs
from annoshift.evidence.rows import Rows
from annoshift.evidence.sampling import Stat, average


def explained_domain(rows: Rows, explanations: Floats) -> Floats:
    """P(B) from the severity scores and case-mix columns alone, the sides weighed equally."""
    smaller = min(rows.groups.count(rows.in_a), rows.groups.count(rows.in_b))
    knots = 5 if smaller >= 100 * explanations.shape[1] else 3
    return _chance_of_b(rows, np.column_stack([spline(column, knots) for column in explanations.T]))


def compare_inputs(rows: Rows, domain: Floats, linear: Floats | None, explained: Floats | None) -> Inputs:
    """Judge the held-out domain classifier, against the `explained_domain` where there is a score."""
    groups, rules, level = rows.groups, rows.rules, rows.rules.confidence_level
    everyone = np.ones(len(domain), dtype=bool)
    accuracy, linear_accuracy = _accuracy(rows, domain), None if linear is None else _accuracy(rows, linear)
    auroc = groups.proportion(groups.auroc(domain, rows.in_b, rows.in_a), everyone, level)
    if explained is None:
        return Inputs(accuracy, auroc, None, False, linear_accuracy)
    # Log-loss should judge what the classifier knows, not how it was calibrated. One that does no better
    # than chance is worth a coin: held-out predictions below chance are an artefact of the folds.
    informed = np.full(len(domain), 0.5)
    if auroc.value > 0.5:
        informed = _chance_of_b(rows, standardised(log_odds(domain))[:, None])
    excess = _balanced_mean(rows, _log_loss(rows, explained) - _log_loss(rows, informed))
    unexplained = excess.value > rules.excess_nats and excess.z > rules.shift_z
    return Inputs(accuracy, auroc, excess.estimate(level), unexplained, linear_accuracy)


def _accuracy(rows: Rows, chance_of_b: Floats) -> Estimate:
    right = np.where(chance_of_b == 0.5, 0.5, (chance_of_b > 0.5) == rows.in_b)
    everyone = np.ones(len(right), dtype=bool)
    return rows.groups.proportion(_balanced_mean(rows, right), everyone, rows.rules.confidence_level)


def _chance_of_b(rows: Rows, columns: Floats) -> Floats:
    everyone = np.ones(len(columns), dtype=bool)
    return regress(rows.groups, columns, rows.in_b, everyone, weights=rows.balance).fitted


def _log_loss(rows: Rows, chance_of_b: Floats) -> Floats:
    return np.asarray(-np.log(np.maximum(np.where(rows.in_b, chance_of_b, 1 - chance_of_b), 1e-6)))


def _balanced_mean(rows: Rows, values: Floats) -> Stat:
    return average([rows.groups.mean(values, rows.in_a), rows.groups.mean(values, rows.in_b)])
