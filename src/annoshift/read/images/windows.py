"""One window for all of a run's CT, one for its MR, and so on: equal values become equal grey levels.

A window of each volume's own would follow its extremes, or a site's habits of display, and pass for another
scanner. It would also even out brightness that is the finding, as in PET.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from annoshift.core.arrays import Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.dicom import HOUNSFIELD, UNSTATED
from annoshift.read.images.files import Header, decode
from annoshift.read.images.nifti import AIR, is_nifti
from annoshift.read.images.pictures import spread
from annoshift.read.images.pixels import Unreadable, Window
from annoshift.util.words import listing

Case = tuple[str, int]  # a domain, and a row of it

_TOMOGRAPHY = ("CT", "MR", "PT")  # of which even a single image is a slice
_VERSION = 1  # of `_spread_of`, whose results are cached
_SLICES = 8  # of a volume that show how its values spread
_TAIL = 0.005  # of a volume's voxels may lie past each end of its range
_FEW = 0.1  # of a domain's volumes may reach past each end of the window
# Values so many times larger than the others are in other units. CT and PET seldom change theirs.
_OTHER_UNITS, _OTHER_UNITS_IF_CALIBRATED = 16, 100


def shared_windows(
    domains: Mapping[str, Mapping[int, Header]], settings: Settings, cache: Cache, notes: Notes
) -> dict[Case, Window]:
    """For each case that holds measured values. Single radiographs get none."""
    headers = _measured({(name, row): one for name, own in domains.items() for row, one in own.items()})
    if not headers:
        return {}
    settings.progress("Choosing one window for the volumes")
    spreads = spread(partial(_spread_of, cache), list(headers.values()), settings.scheduler)
    cases = pd.DataFrame(
        [
            (*key, one.modality, *(one.window or (math.nan, math.nan)), *own)
            for (key, one), own in zip(headers.items(), spreads, strict=True)
            if own
        ],
        columns=["domain", "row", "modality", "black", "white", "least", "low", "high", "typical"],
    )
    windows: dict[Case, Window] = {}
    for modality, alike in cases.groupby("modality"):
        ct = modality == "CT" or (modality == UNSTATED and _looks_like_ct(alike))
        units = _units(alike, _OTHER_UNITS_IF_CALIBRATED if ct or modality == "PT" else _OTHER_UNITS)
        groups = [own for _, own in alike.groupby(units)]
        for own in groups:
            black, white = window = _window(own, ct)
            windows |= dict.fromkeys(zip(own["domain"], own["row"], strict=True), window)
            name = "CT" if ct else "Volumes" if modality == UNSTATED else str(modality)
            notes.append(Guess(f"{name}: values from {black:g} to {white:g} run from black to white."))
        if len(groups) > 1:
            sizes = listing((f"{own['typical'].median():.3g}" for own in groups), quoted=False)
            notes.append(
                f"The volumes come in different units, with typical values of {sizes}, so each kind gets a "
                "window of its own. If one scanner made them, export them all in the same way."
            )
    return windows


def _measured(headers: Mapping[Case, Header]) -> dict[Case, Header]:
    """The cases of each modality that has volumes. Files that state none, as NIfTI, take the commonest."""
    found = Counter(
        one.modality
        for one in headers.values()
        if one.modality and (one.modality in _TOMOGRAPHY or one.slices > 1 or is_nifti(one.path))
    )
    usual = max(sorted(found), key=lambda name: (name != UNSTATED, found[name]), default="")
    return {
        case: one._replace(modality=usual) if one.modality == UNSTATED else one
        for case, one in headers.items()
        if one.modality in found or (one.modality == UNSTATED and usual)
    }


def _spread_of(cache: Cache, header: Header) -> list[float]:
    """Its least value, and the range and mean size of the others, since the least is often a background."""
    key = digest(_VERSION, header.reading, header.content)
    if not (stored := cache.get("ranges", key)):
        try:
            values = np.concatenate([one.full_depth.ravel() for one in decode(header.path, most=_SLICES)])
        except Unreadable:  # the survey will say so
            return []
        least = values.min()
        rest = (values[values > least] if values.max() > least else values[:1]).astype(float)
        low, high = np.quantile(rest, [_TAIL, 1 - _TAIL])
        stored = json.dumps([float(least), low, high, np.abs(rest.clip(low, high)).mean()]).encode()
        cache.put("ranges", key, stored)
    return list(json.loads(stored))


def _looks_like_ct(cases: pd.DataFrame) -> bool:
    return bool((cases["least"] < AIR).any() and cases["high"].median() <= HOUNSFIELD[1])


def _units(cases: pd.DataFrame, gap: float) -> Ints:
    """A number for each set of cases whose values are of one order of size."""

    def sets(sizes: pd.Series) -> Ints:
        rising = np.sort(sizes[sizes > 0])
        return np.searchsorted(rising[1:][rising[1:] > gap * rising[:-1]], sizes, "right")

    within = cases.groupby("domain")["typical"].transform(sets)
    return sets(cases.groupby(["domain", within])["typical"].transform("median"))


def _window(cases: pd.DataFrame, ct: bool) -> Window:
    """It spans the windows that the domains' files usually state, or else nearly all their values.

    Ends are rounded out to powers of two, so that a few more cases change no picture in the cache.
    """
    domains = cases.groupby("domain")
    if len(stated := domains[["black", "white"]].median()[2 * domains["white"].count() > domains.size()]):
        black, white = stated["black"].min(), stated["white"].max()
    else:
        low, high = domains["low"].quantile(_FEW).min(), domains["high"].quantile(1 - _FEW).max()
        black = -(2 ** math.ceil(math.log2(-low))) if low < 0 else 0
        white = 2 ** math.ceil(math.log2(high)) if high > 0 else int(not black)
        white = max(white - 1, 255) if white > 32 else white  # so that 8 bits stay as they are
    if ct and black < HOUNSFIELD[1] and white > HOUNSFIELD[0]:  # below air is only padding
        black, white = max(black, HOUNSFIELD[0]), min(white, HOUNSFIELD[1])
    return float(black), float(white)
