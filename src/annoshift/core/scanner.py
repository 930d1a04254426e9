"""How two scanners' images differ, and what was done about it, as plain records.

Lengths are in pixels of the images as the encoder sees them, and levels run from 0 to 255.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from annoshift.core.arrays import Floats
from annoshift.core.evidence import Gap, Inputs

LEAST_PATIENTS = 20  # in a mean picture: with fewer, one of them may show through

Grey = NDArray[np.uint8]  # one square picture, or a stack of them
Stack = NDArray[np.uint8]  # a stack as the encoder sees it: of any shape, with a last axis for colour
Kernel = Literal["lanczos", "cubic", "linear", "box", "point"]  # "point" is linear, and lets detail alias
Outcome = Literal[
    "corrected",
    "no_difference",  # none of the physical differences was found
    "still_differ",  # the pixels or the domain classifier tell the sites apart even so
    "overfitted",  # the domain classifier fell clearly below chance
    "signal_lost",  # the models transfer worse than before
    "case_mix",  # what was matched also shows severity, so the match may have erased case mix
]


@dataclass(frozen=True)
class Optics:
    """A loss of detail: a Gaussian blur, and a trip down to fewer pixels and back up."""

    blur: float = 0.0  # the Gaussian's SD
    pixels: int | None = None  # across the picture, at the lower resolution
    down: Kernel = "cubic"
    up: Kernel = "cubic"
    centred: bool = False  # the grids share the centres of their corner pixels, and not their outer edges
    blur_last: bool = False


@dataclass(frozen=True)
class Grain:
    """White noise of this SD, seen through some optics."""

    sd: float
    optics: Optics = Optics()


@dataclass(frozen=True)
class Look:
    """What is done to one side's pictures, in this order. The default changes nothing."""

    optics: Optics = Optics()
    grains: tuple[Grain, ...] = ()
    gamma_before: float = 1.0
    gain: float = 1.0  # negative for a negative
    exposure: float = 0.0  # further gain on the picture's own mean level
    offset: float = 0.0
    gamma_after: float = 1.0
    noise: float = 0.0  # the SD of white noise

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Look":
        grains = tuple(Grain(grain["sd"], Optics(**grain["optics"])) for grain in stored["grains"])
        return cls(**{**stored, "optics": Optics(**stored["optics"]), "grains": grains})


@dataclass(frozen=True)
class Tint:
    """What is done to one side's colours, after its `Look`. The default changes nothing."""

    gains: tuple[float, float, float] = (1.0, 1.0, 1.0)  # on red, green and blue
    saturation: float = 1.0
    gains_first: bool = False


@dataclass(frozen=True)
class Difference:
    """B's images against A's. The default is no difference, and a negative size means that A has it."""

    blur: float = 0.0  # the SD of the Gaussian that blurs the sharper side to match
    contrast: float = 1.0
    brightness: float = 0.0
    gamma: float = 1.0
    noise: float = 0.0  # the SD of the noise that the cleaner side lacks
    resolution: float = 1.0  # B's pixels across, over A's
    inverted: bool = False
    exposure: float = 1.0  # how widely the images' mean levels spread in B, over A
    red: float = 1.0  # the white balance: B's gain on red, against that on green
    blue: float = 1.0
    saturation: float = 1.0


@dataclass(frozen=True)
class Match:
    """The physical differences that best explain two sets of pictures, and the changes that undo them."""

    difference: Difference
    a: Look
    b: Look
    size: int  # pixels across
    distance_before: float  # between the sides' spectra and histograms, in SDs between pictures
    distance_after: float
    # For each parameter that was turned, the weights on a picture's descriptors by which it was set.
    gauges: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    tints: tuple[Tint, Tint] = (Tint(), Tint())  # of A and of B
    colour_gauges: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    @property
    def changed(self) -> tuple[bool, bool]:
        """Whether it changes A's pictures, and B's."""
        return (self.a, self.tints[0]) != (Look(), Tint()), (self.b, self.tints[1]) != (Look(), Tint())

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Match":
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        nested = {
            "difference": Difference(**stored["difference"]),
            "a": Look.from_dict(stored["a"]),
            "b": Look.from_dict(stored["b"]),
            "gauges": tuple(map(tuple, stored["gauges"])),
            "colour_gauges": tuple(map(tuple, stored.get("colour_gauges", ()))),
            "tints": tuple(Tint(**{**own, "gains": tuple(own["gains"])}) for own in stored.get("tints", ()))
            or (Tint(), Tint()),
        }
        return cls(**{**stored, **nested})


@dataclass(frozen=True, eq=False)
class View:
    """What one side's pictures look like."""

    mean: NDArray[np.uint8] | None  # None if so few patients went into it that it could show one
    spectrum: Floats  # mean power, at frequencies that run evenly from 0 to half a cycle a pixel
    examples: Stack | None = None  # single patients' pictures, only on request


@dataclass(frozen=True)
class Scanner:
    """The search for a correction of the images, and how it ended."""

    match: Match
    outcome: Outcome
    # Of the matched pictures; None if they weren't worth embedding.
    inputs: Inputs | None = None
    gap: Gap | None = None
    auroc_lost: float | None = None  # by the model that transfers worse
    # A's and B's, before the match and after it. Empty where the pictures aren't at hand.
    before: tuple[View, ...] = field(default=(), repr=False, compare=False)
    after: tuple[View, ...] = field(default=(), repr=False, compare=False)
