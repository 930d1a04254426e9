"""The transfer diagnostic: each domain's model on each domain's labels."""

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Estimate, Performance, Transfer
from annoshift.engine.evidence.rows import Rows
from annoshift.stats.influence import Groups, Stat, average


def concordance(groups: Groups, x: Floats, y: Floats, chosen: Bools) -> Stat:
    """Lin's concordance, which on grades is the quadratic-weighted kappa."""
    offset = groups.mean(x - y, chosen)
    spread = groups.covariance(x, x, chosen) + groups.covariance(y, y, chosen)
    return groups.covariance(x, y, chosen) * 2.0 / (spread + offset * offset)


def signed(stat: Stat, confidence_level: float) -> Estimate:
    """The interval of a value that lies between −1 and 1."""
    estimate = stat.estimate(confidence_level)
    return Estimate(estimate.value, max(estimate.low, -1.0), min(estimate.high, 1.0))


def compare_transfer(rows: Rows, by_a: Floats | None, by_b: Floats | None, threshold: float) -> Transfer:
    a_to_a, a_to_b = _home_and_away(rows, by_a, rows.in_a, threshold)
    b_to_b, b_to_a = _home_and_away(rows, by_b, rows.in_b, threshold)
    there, back = (None if away is None else away.relative_net_direction for away in (a_to_b, b_to_a))
    reverses = None
    if there is not None and back is not None:
        reverses = there.high < 0 < back.low or back.high < 0 < there.low
    stated = threshold if rows.scale.yes_no else None
    return Transfer(a_to_a, a_to_b, b_to_b, b_to_a, reverses, stated)


def _home_and_away(
    rows: Rows, prediction: Floats | None, home: Bools, threshold: float
) -> tuple[Performance | None, Performance | None]:
    if prediction is None:
        return None, None
    called = rows.scale.predicted_label(prediction, threshold)
    return _performance(rows, prediction, called, home, None), _performance(
        rows, prediction, called, ~home, home
    )


def _performance(
    rows: Rows, prediction: Floats, called: Floats, side: Bools, home: Bools | None
) -> Performance:
    groups, level = rows.groups, rows.rules.confidence_level
    accuracy = balanced = agreement = net = relative = None
    if rows.scale.discrete:
        right = called == rows.y
        recalls = [groups.mean(right, side & (rows.y == value)) for value in np.unique(rows.y[side])]
        accuracy = groups.share(right, side, level)
        balanced = groups.proportion(average(recalls), side, level)
    if rows.scale.numeric:
        agreement = signed(concordance(groups, called, rows.y, side), level)
    if rows.ordered:
        direction = np.sign(called - rows.y)
        here = groups.mean(direction, side)
        net = signed(here, level)
        relative = None if home is None else (here - groups.mean(direction, home)).estimate(level)
    area = rows.auroc(prediction, side)
    auroc = None if area is None else groups.proportion(area, side, level)
    return Performance(accuracy, balanced, auroc, agreement, net, relative)
