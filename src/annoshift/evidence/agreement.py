"""Do both domains' labels follow the score equally well? This finds shifts that have no direction."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from annoshift.domain import Bools, Floats
from annoshift.evidence.calibration import regress, standardised
from annoshift.evidence.findings import Estimate, Side
from annoshift.evidence.rows import Rows
from annoshift.evidence.sampling import Stat, combine
from annoshift.rules import Rules, bonferroni, critical


@dataclass(frozen=True)
class Agreement:
    slope_ratio: Estimate | None = None
    noisier: Side | None = None
    inverted: bool = False
    labels_blamed: bool = False  # the loss is not what noise added to the inputs would give


@dataclass(frozen=True)
class _Link:
    """How a yes-or-no label follows a score, in each domain."""

    slope_a: Stat
    slope_b: Stat
    separation: Stat  # the score's mean among the yeses minus that among the noes; B minus A


def compare_agreement(rows: Rows, score: Floats) -> Agreement:
    """Compare logistic slopes, which neither a moved threshold nor a changed case mix alters much."""
    if rows.ordered:
        links = [_link(rows, score, cut.positive, ~cut.positive) for cut in rows.common_cuts]
        return _judge(_pooled(links), rows.rules)
    common = [(k, cut) for k, cut in enumerate(rows.cuts) if cut in rows.common_cuts]
    links = [
        _link(rows, score[:, j] - score[:, k], one.positive, other.positive)
        for (j, one), (k, other) in combinations(common, 2)
    ]
    if not links:
        return Agreement()
    rules = bonferroni(rows.rules, len(links))
    judged = [_judge(_pooled(links), rows.rules), *(_judge(link, rules) for link in links)]
    return max(judged, key=lambda agreement: (agreement.inverted, agreement.noisier is not None))


def _link(rows: Rows, score: Floats, yes: Bools, no: Bools) -> _Link:
    z = standardised(score)
    slopes, separations = [], []
    for side in (rows.in_a, rows.in_b):
        slopes.append(regress(rows.groups, z[:, None], yes, side & (yes | no)).slope())
        separations.append(rows.groups.mean(z, side & yes) - rows.groups.mean(z, side & no))
    return _Link(slopes[0], slopes[1], separations[1] - separations[0])


def _pooled(links: list[_Link]) -> _Link:
    weights = np.array([1 / (link.slope_a.variance + link.slope_b.variance + 1e-9) for link in links])
    weights /= weights.sum()
    return _Link(
        combine([link.slope_a for link in links], weights),
        combine([link.slope_b for link in links], weights),
        combine([link.separation for link in links], weights),
    )


def _judge(link: _Link, rules: Rules) -> Agreement:
    a, b = link.slope_a, link.slope_b
    if a.z < rules.slope_z and b.z < rules.slope_z:
        return Agreement()
    ratio = (b / a).estimate(rules.confidence_level) if a.z > 1 else None
    noisier: Side | None = None
    if abs((b - a).z) > rules.slope_z and min(a.value, b.value) < rules.slope_ratio * max(a.value, b.value):
        noisier = "b" if b.value < a.value else "a"
    # Noise in the inputs flattens the slope too, but leaves the classes' mean scores as far apart as before.
    closer = -link.separation.z if noisier == "b" else link.separation.z
    blamed = noisier is not None and closer > critical(rules.confidence_level)
    return Agreement(ratio, noisier, min(a.z, b.z) < -rules.slope_z, blamed)
