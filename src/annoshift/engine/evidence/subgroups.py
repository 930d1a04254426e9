"""Do the gaps within subgroups differ from each other?"""

import math
from collections.abc import Mapping
from itertools import permutations, starmap

from annoshift.core.evidence import Evidence, Gap
from annoshift.core.rules import Rules, bonferroni, critical


def most_apart(each: Mapping[str, Evidence], rules: Rules) -> tuple[str, str] | None:
    """The two subgroups whose gaps differ most clearly, the higher first, if any two do.

    The subgroups share no case, so their bounds add in squares (Zou and Donner, 2008). Each one's bounds are
    at the level for that many subgroups, and are stretched to that for all their pairs.
    """
    pairs = len(each) * (len(each) - 1) / 2
    own, needed = (critical(bonferroni(rules, tests).confidence_level) for tests in (len(each), pairs))
    ratios = {
        (one, other): max(starmap(_clearness, _alike(each[one], each[other])), default=0.0)
        for one, other in permutations(each, 2)
    }
    clearest = max(ratios, key=ratios.__getitem__, default=None)
    return clearest if clearest and ratios[clearest] > max(needed / own, 1) else None


def _alike(one: Evidence, other: Evidence) -> list[tuple[Gap, Gap]]:
    """Their total gaps; of unordered classes, each class's."""
    if one.lacking or other.lacking:
        return []
    if one.labels.difference is not None:
        gaps = [(one.gap, other.gap)]
    else:
        gaps = [(own.gap, theirs.gap) for own, theirs in zip(one.parts, other.parts, strict=False)]
    return [(first, second) for first, second in gaps if first and second]


def _clearness(higher: Gap, lower: Gap) -> float:
    """Their difference, over how far its interval reaches towards zero."""
    reach = math.hypot(higher.forward - higher.low, lower.high - lower.forward)
    return (higher.forward - lower.forward) / max(reach, 1e-12)
