"""The ends of each unordered class's gap, and which classes are exchanged."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from annoshift.core.arrays import Bools, Floats
from annoshift.core.rules import bonferroni
from annoshift.engine.evidence.counts import Counted, Counts
from annoshift.engine.evidence.rows import Cut, Rows
from annoshift.engine.gap.bounds import Ends
from annoshift.engine.gap.ordered import residual_sd, unseen
from annoshift.stats.calibration import Fit, regress_each, standardised
from annoshift.stats.influence import Groups, Stat, combine


def class_ends(rows: Rows, score: Floats) -> Iterator[Ends | None]:
    """The standard is set by A's graders, or by B's where only they use every class."""
    groups, cuts = rows.groups, [rows.cuts[k] for k in rows.used]
    mirror = not all(rows.enough(cut.support_a) for cut in cuts)
    if len(cuts) < 2 or (mirror and not all(rows.enough(cut.support_b) for cut in cuts)):
        return (None for _ in rows.cuts)
    home = rows.in_b if mirror else rows.in_a
    fits = regress_each(groups, standardised(score[:, rows.used]), [cut.positive for cut in cuts], home)
    measured = dict(zip(cuts, zip(fits, _label_shift(rows, cuts, fits, home), strict=True), strict=True))

    def of(cut: Cut) -> Ends:
        fit, (moved, spread) = measured[cut]
        ends = Ends.of(
            groups.mean(cut.positive, home),
            groups.mean(cut.positive, ~home),
            fit.mean(~home),
            moved,
            cut.rarer_share,
            residual_sd(fit),
            (-1.0, 1.0),
            unseen(cut, fit),
            (rows.sd(fit.fitted, home), spread),
        )
        return ends.mirrored() if mirror else ends

    return (of(cut) if cut in measured else None for cut in rows.cuts)


def unmixing(groups: Groups, predictions: Floats, members: Sequence[Bools]) -> Floats:
    """The matrix that turns mean predictions into class shares: the confusion matrix's inverse."""
    confusion = np.column_stack([groups.average(predictions, member) for member in members])
    return np.linalg.inv(confusion + 1e-6 * np.eye(len(members)))


def _label_shift(rows: Rows, cuts: list[Cut], fits: list[Fit], home: Bools) -> list[tuple[Stat, float]]:
    """The change in class shares that would move the mean predictions as they moved (Lipton et al., 2018).

    With each, the SD among cases of what it is the mean of.
    """
    groups = rows.groups
    predictions = np.column_stack([fit.fitted for fit in fits])
    members = [home & cut.positive for cut in cuts]
    inverse = unmixing(groups, predictions, members)
    shift = inverse @ (groups.average(predictions, ~home) - groups.average(predictions, home))
    estimates = []
    for unmixed in (predictions @ inverse.T).T:
        moved = groups.difference(unmixed, ~home)
        confusion_error = combine([groups.mean(unmixed, member) for member in members], shift).influence
        estimates.append((Stat(moved.value, moved.influence - confusion_error), rows.sd(unmixed, home)))
    return estimates


def lookalikes(rows: Rows, prediction: Floats) -> Iterator[tuple[Cut, list[Stat]]]:
    """For each class that enough cases look like: how each class's share of them changes from A to B."""
    groups, looks_like = rows.groups, prediction.argmax(axis=1)
    for j, own in enumerate(rows.cuts):
        in_a, in_b = rows.in_a & (looks_like == j), rows.in_b & (looks_like == j)
        if rows.enough(min(groups.count(in_a), groups.count(in_b))):
            yield own, [groups.mean(c.positive, in_b) - groups.mean(c.positive, in_a) for c in rows.cuts]


def exchanged_classes(
    counts: Counts[Counted], among: Iterable[tuple[Counted, Sequence[Stat]]]
) -> tuple[tuple[str, str], ...]:
    """Among cases that look like one of A's classes, the other class that B uses clearly more often."""
    z = bonferroni(counts.rules, len(counts.cuts)).shift_z
    pairs = []
    for own, changes in among:
        lost = changes[counts.cuts.index(own)]
        if lost.z < -z and lost.value < -counts.rules.gap_margin:
            pairs += [
                (own.name, other.name)
                for other, gained in zip(counts.cuts, changes, strict=True)
                if gained.z > z and gained.value > -lost.value / 3
            ]
    return tuple(pairs)
