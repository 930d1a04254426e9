"""Labels such as 9 or −999, which may mean that there is no label."""

from collections.abc import Mapping

import numpy as np

from annoshift.core.arrays import Floats
from annoshift.core.domain import Guess, Notes
from annoshift.util.errors import InputError
from annoshift.util.words import listing, number_text

_CODES = (7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 8888, 9998, 9999, 99999)
_MOST_CODES = 3  # at one end of the scale
_FEW_LEVELS = 20
_BLURS = 0.1  # SDs of the label, by which they move any domain's mean, and so hide a gap
_MATTERS = 0.02  # SDs of the label, by which the codes move one domain's mean more than another's


def check_codes(
    labels: Mapping[str, Floats], column: str | None, notes: Notes, *, cut: bool, declared: bool
) -> None:
    """Stop where far-off codes could pass for a labelling gap, unless the label's kind was `declared`."""
    pooled = np.concatenate(list(labels.values()))
    levels = np.unique(pooled)
    far = np.r_[_far(-levels[::-1], -pooled, (1, *_CODES)) * -1, _far(levels, pooled, _CODES)]
    # −1 next to 0 is as often a real grade, so it matters only where its share differs.
    codes = (
        far if len(far) or not 2 < len(levels) <= _FEW_LEVELS or tuple(levels[:2]) != (-1, 0) else levels[:1]
    )
    if not len(codes):
        return
    spelled = [number_text(code) for code in np.sort(codes)]
    flag, shown = f"--missing={','.join(spelled)}", listing(spelled, quoted=False)
    rest = pooled[~np.isin(pooled, codes)]
    # Under a cut a code counts as one more case on its side, which is some 2 SDs from the other.
    pulls = [
        np.mean(np.isin(y, codes) * (2.0 if cut else (y - rest.mean()) / rest.std())) for y in labels.values()
    ]
    blurs = len(far) and not cut and np.abs(pulls).max() > _BLURS
    if not declared and (blurs or (np.ptp(pulls) > _MATTERS and (len(far) or levels[-1] > 1))):
        most = max(labels, key=lambda name: float(np.isin(labels[name], codes).mean()))
        kind = "binary" if cut else "grades" if len(levels) <= _FEW_LEVELS else "continuous"
        raise InputError(
            f"{np.isin(labels[most], codes).mean():.1%} of the labels of {most} are {shown}, which "
            "may be a code, and could then make or hide a difference in grading. If that means no label, "
            f"give {flag}. If it is a real label, give --label-kind {kind}."
        )
    assumed = f"The label is read as real where it is {shown}."
    notes += [Guess(assumed, column, flag), f"{assumed} If that means no label, declare it with {flag}."]


def _far(levels: Floats, pooled: Floats, codes: tuple[int, ...]) -> Floats:
    """The highest levels, if they are all among the usual codes and lie well apart from the rest."""
    for size in range(min(_MOST_CODES, len(levels) - 2), 0, -1):
        top, rest = levels[-size:], levels[:-size]
        if np.isin(top, codes).all():
            few = len(rest) <= _FEW_LEVELS
            usual = 2 * np.median(np.diff(rest)) if few else 3 * pooled[pooled < top[0]].std()
            if top[0] - rest[-1] > usual:
                return top
    return levels[:0]
