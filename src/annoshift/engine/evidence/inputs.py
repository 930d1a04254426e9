"""The input diagnostic: do the inputs differ, and by more than severity explains?"""

from dataclasses import dataclass

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Estimate, Inputs
from annoshift.core.rules import critical
from annoshift.core.scale import log_odds
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.calibration import Fit, regress, spline, standardised
from annoshift.stats.influence import Stat, average


@dataclass(frozen=True, eq=False)
class Explained:
    """Each row's P(B) from the severity scores and case-mix columns alone, the sides weighed equally."""

    fitted: Floats
    held_out: Floats  # as the domain classifier's are, so that neither is flattered


def explained_domain(rows: Rows, explanations: Floats) -> Explained:
    """Like the domain classifier, it is the best held-out of several fits: a curve, a line or a coin."""
    smaller = min(rows.groups.count(rows.in_a), rows.groups.count(rows.in_b))
    knots = 5 if smaller >= 100 * explanations.shape[1] else 3
    curved = _fit(rows, np.column_stack([spline(column, knots) for column in explanations.T]))
    return Explained(curved.fitted, _best(rows, [curved, _fit(rows, standardised(explanations))]))


def compare_inputs(rows: Rows, domain: Floats, linear: Floats | None, explained: Explained | None) -> Inputs:
    """Judge the held-out domain classifier, against the `explained_domain` where there is a score."""
    groups, rules, level = rows.groups, rows.rules, rows.rules.confidence_level
    everyone = np.ones(len(domain), dtype=bool)
    accuracy, linear_accuracy = _accuracy(rows, domain), None if linear is None else _accuracy(rows, linear)
    area = groups.auroc(domain, rows.in_b, rows.in_a)
    auroc = groups.proportion(area, everyone, level)
    if explained is None:
        return Inputs(accuracy, auroc, None, False, linear_accuracy)
    # Log-loss should judge what the classifier knows, not how it was calibrated. One that does no better
    # than chance is worth a coin: held-out predictions below chance are an artefact of the folds.
    informed = _best(rows, [_fit(rows, standardised(log_odds(domain))[:, None])] if auroc.value > 0.5 else [])
    excess = _balanced_mean(rows, _log_loss(rows, explained.held_out) - _log_loss(rows, informed))
    unexplained = excess.value > rules.excess_nats and excess.z > rules.shift_z
    left = area - groups.auroc(explained.held_out, rows.in_b, rows.in_a)
    equivalent = max(left.value, 0) + left.margin_of_error(critical(level)) <= rules.max_auroc_left
    return Inputs(accuracy, auroc, excess.estimate(level), unexplained, linear_accuracy, equivalent)


def _accuracy(rows: Rows, chance_of_b: Floats) -> Estimate:
    right = np.where(chance_of_b == 0.5, 0.5, (chance_of_b > 0.5) == rows.in_b)
    everyone = np.ones(len(right), dtype=bool)
    return rows.groups.proportion(_balanced_mean(rows, right), everyone, rows.rules.confidence_level)


def _fit(rows: Rows, columns: Floats) -> Fit:
    return regress(rows.groups, columns, rows.in_b, np.ones(len(columns), dtype=bool), weights=rows.balance)


def _best(rows: Rows, fits: list[Fit]) -> Floats:
    """The held-out P(B) with the least loss, which may be a coin's."""
    each = [np.full(len(rows.y), 0.5), *(fit.held_out(rows.balance) for fit in fits)]
    return min(each, key=lambda chance_of_b: float(rows.balance @ _log_loss(rows, chance_of_b)))


def _log_loss(rows: Rows, chance_of_b: Floats) -> Floats:
    return np.asarray(-np.log(np.maximum(np.where(rows.in_b, chance_of_b, 1 - chance_of_b), 1e-6)))


def _balanced_mean(rows: Rows, values: Floats) -> Stat:
    return average([rows.groups.mean(values, rows.in_a), rows.groups.mean(values, rows.in_b)])
