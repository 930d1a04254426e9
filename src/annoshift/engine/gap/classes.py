"""The labelling gap of unordered classes, and which classes are exchanged."""

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.evidence import Part
from annoshift.core.rules import bonferroni
from annoshift.engine.evidence.rows import Cut, Rows
from annoshift.engine.gap.bounds import Doubts, Ends, bound
from annoshift.engine.gap.ordered import residual_sd, unseen
from annoshift.stats.calibration import Fit, regress_each, standardised
from annoshift.stats.influence import Stat, combine


def class_gaps(rows: Rows, score: Floats, doubts: Doubts) -> tuple[Part, ...]:
    """A gap per class. The standard is set by A's graders, or by B's where only they use every class."""
    used = [k for k, cut in enumerate(rows.cuts) if rows.enough(max(cut.support_a, cut.support_b))]
    cuts = [rows.cuts[k] for k in used]
    mirror = not all(rows.enough(cut.support_a) for cut in cuts)
    if len(cuts) < 2 or (mirror and not all(rows.enough(cut.support_b) for cut in cuts)):
        return tuple(Part(cut.name, cut.levels, None) for cut in rows.cuts)
    home = rows.in_b if mirror else rows.in_a
    columns = standardised(score[:, used])
    fits = regress_each(rows.groups, columns, [cut.positive for cut in cuts], home)
    rules = bonferroni(rows.rules, len(cuts))
    gaps = {}
    for cut, fit, (shift, spread) in zip(cuts, fits, _label_shift(rows, cuts, fits, home), strict=True):
        difference = rows.groups.difference(cut.positive, ~home)
        forward = rows.groups.mean(cut.positive, ~home) - fit.mean(~home)
        ends = Ends(
            forward,
            difference - shift,
            difference,
            cut.rarer_share,
            residual_sd(fit),
            (-1.0, 1.0),
            unseen(cut, fit),
            (rows.sd(fit.fitted, home), spread),
        )
        gaps[cut.name] = bound(ends.mirrored() if mirror else ends, rules, doubts, rows.tolerance(cut))
    return tuple(Part(cut.name, cut.levels, gaps.get(cut.name)) for cut in rows.cuts)


def _label_shift(rows: Rows, cuts: list[Cut], fits: list[Fit], home: Bools) -> list[tuple[Stat, float]]:
    """The change in class shares that would move the mean predictions as they moved (Lipton et al., 2018).

    With each, the SD among cases of what it is the mean of.
    """
    groups = rows.groups
    predictions = np.column_stack([fit.fitted for fit in fits])
    members = [home & cut.positive for cut in cuts]
    confusion = np.column_stack([groups.average(predictions, member) for member in members])
    inverse = np.linalg.inv(confusion + 1e-6 * np.eye(len(cuts)))
    shift = inverse @ (groups.average(predictions, ~home) - groups.average(predictions, home))
    estimates = []
    for unmixed in (predictions @ inverse.T).T:
        moved = groups.difference(unmixed, ~home)
        confusion_error = combine([groups.mean(unmixed, member) for member in members], shift).influence
        estimates.append((Stat(moved.value, moved.influence - confusion_error), rows.sd(unmixed, home)))
    return estimates


def exchanged_classes(rows: Rows, prediction: Floats) -> tuple[tuple[str, str], ...]:
    """Among cases that look like one of A's classes, the other class that B uses clearly more often."""
    looks_like = prediction.argmax(axis=1)
    z = bonferroni(rows.rules, len(rows.cuts)).shift_z
    pairs = []
    for j, own in enumerate(rows.cuts):
        in_a, in_b = rows.in_a & (looks_like == j), rows.in_b & (looks_like == j)
        if not rows.enough(min(rows.groups.count(in_a), rows.groups.count(in_b))):
            continue
        changes = [rows.groups.mean(c.positive, in_b) - rows.groups.mean(c.positive, in_a) for c in rows.cuts]
        lost = changes[j]
        if lost.z < -z and lost.value < -rows.rules.gap_margin:
            pairs += [
                (own.name, other.name)
                for other, gained in zip(rows.cuts, changes, strict=True)
                if gained.z > z and gained.value > -lost.value / 3
            ]
    return tuple(pairs)
