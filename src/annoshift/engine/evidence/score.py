"""The severity score: one number a case, or one per class, on which the two domains are compared."""

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Performance, Transfer
from annoshift.core.scale import log_odds
from annoshift.engine.evidence.rows import Rows


def model_score(rows: Rows, by_a: Floats | None, by_b: Floats | None, transfer: Transfer) -> Floats | None:
    """Blend the two task models, leaving out one that fails away from home.

    A model that ranks the other domain's labels worse than that domain's own model does may be reading a
    leak of its own labels. If both do, the domains disagree on the task, and the reference decides.
    """
    if by_a is None or by_b is None:
        only = by_b if by_a is None else by_a
        return None if only is None else rows.scale.score(only)
    tolerance = rows.rules.max_auroc_loss
    if _auroc(transfer.b_to_a) < _auroc(transfer.a_to_a) - tolerance:
        return rows.scale.score(by_a)
    if _auroc(transfer.a_to_b) < _auroc(transfer.b_to_b) - tolerance:
        return rows.scale.score(by_b)
    support_a = sum(cut.support_a for cut in rows.cuts)
    weight = support_a / max(support_a + sum(cut.support_b for cut in rows.cuts), 1)
    return weight * rows.scale.score(by_a) + (1 - weight) * rows.scale.score(by_b)


def user_score(rows: Rows, scores: Floats) -> Floats:
    """The user's score, on a scale where a sicker population moves its mean and not its spread."""
    score = scores
    if scores.min() >= 0 and scores.max() <= 1:  # probabilities; a rounded 0 or 1 is the next most extreme
        inside = scores[(scores > 0) & (scores < 1)]
        edge = min(inside.min(), 1 - inside.max()) / 2 if len(inside) else 0.25
        score = log_odds(np.clip(scores, edge, 1 - edge))
    area = rows.auroc(score, rows.in_a)
    return -score if area is not None and area.value < 0.5 else score


def _auroc(performance: Performance | None) -> float:
    return 0.5 if performance is None or performance.auroc is None else performance.auroc.value
