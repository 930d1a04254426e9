"""The frame that every image of a run is put in: its size, its shape, and whether it has colour."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.files import Header, decode
from annoshift.read.images.pictures import MOST_STRETCH, Standard, spread
from annoshift.read.images.pixels import Unreadable
from annoshift.util.words import listing

_SMALLEST, _STUDY = 24, 160  # shorter sides of the standard picture, unless the user chooses
_LARGEST, _LARGEST_IN_COLOUR = 224, 168  # sides of a square of the most pixels; colour's encoder is slower
_LONGEST = 3.0  # times the shorter side
_GLANCED = 32  # images of a domain that show whether it has colour
_CHROMA = 12  # levels between a pixel's channels, past what compression leaves in a grey image
_COLOURED = 0.02  # of a domain's pixels; less is lettering or arrows


def choose(
    domains: Mapping[str, Sequence[Header]], settings: Settings, cache: Cache, notes: Notes
) -> Standard:
    colour = _has_colour(domains, settings, cache, notes)
    typical = [np.median([math.log(header.aspect) for header in own]) for own in domains.values()]
    aspect = float(np.clip(np.exp(np.median(typical)), 1 / _LONGEST, _LONGEST))
    longer = max(aspect, 1 / aspect)
    if longer <= MOST_STRETCH:
        aspect = longer = 1.0
    sides = [int(np.median([header.side for header in own])) for own in domains.values()]
    # No larger than any domain's images, except that small ones don't pull the others below the study's.
    size = max(_SMALLEST, min(sides), min(max(sides), _STUDY))
    most = (_LARGEST_IN_COLOUR if colour else _LARGEST) / math.sqrt(longer)
    return Standard(settings.image_size or min(size, round(most)), cache, round(aspect, 2), colour)


def _has_colour(
    domains: Mapping[str, Sequence[Header]], settings: Settings, cache: Cache, notes: Notes
) -> bool:
    """Only if every domain has it, since otherwise colour would only tell them apart."""
    if settings.colour:
        return settings.colour == "keep"
    shares = {}
    for name, headers in domains.items():
        some = sorted(headers, key=lambda header: header.content)[:_GLANCED]
        could = [header for header in some if header.has_channels]
        shares[name] = sum(spread(partial(_coloured, cache), could, settings.scheduler)) / len(some)
    grey = [name for name, share in shares.items() if share < _COLOURED]
    if not grey:
        notes.append(Guess("The images are compared in colour.", flag="--colour"))
    elif max(shares.values()) >= _COLOURED / 20:
        assumed = (
            f"Colour is left out, because the images of {listing(grey, 3, quoted=False)} have hardly any."
        )
        notes += [Guess(assumed, flag="--colour"), f"{assumed} To use it, give --colour keep."]
    return not grey


def _coloured(cache: Cache, header: Header) -> float:
    """The share of an image's pixels that aren't grey."""
    key = digest(header.reading, header.content, _CHROMA)
    if not (stored := cache.get("colour", key)):
        try:
            small = decode(header.path, colour=True, most=1)[0].resized(64, 64)
        except Unreadable:  # the survey will say so
            return 0.0
        stored = str((np.ptp(np.atleast_3d(small), axis=2) > _CHROMA).mean()).encode()
        cache.put("colour", key, stored)
    return float(stored)
