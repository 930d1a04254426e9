"""Where DICOM slices lie in the patient, which way up they go, and which of them make one volume."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annoshift.read.images.dicom_pixels import first, frames, part

if TYPE_CHECKING:
    from pydicom import Dataset

# Radiographs and photographs, of which one series holds several views or joints, and no volume.
_NOT_SLICED = {"CR", "DX", "MG", "PX", "IO", "RG", "RF", "XA", "XC", "OP", "GM", "SM", "ES", "US", "DMS"}
_SCOUT = re.compile(r"locali[sz]er|scout|topogram|surview|survey|3.?pl(ane)?.?loc", re.I)
_NOT_MAGNITUDE = {"P", "PHASE", "R", "REAL", "I", "IMAGINARY"}
_SHOWN = np.array([1, 1, -1])  # a viewer runs to the patient's left, back and feet; DICOM's z, to the head


class Slice(NamedTuple):
    """A file, or one frame of it. The default is for a picture that says nothing of itself."""

    plane: int | None = None  # the patient's axis that it lies across; None if its position isn't given
    place: float = 0.0  # its position across its plane, or else its number
    direction: int = 1  # −1 where places fall as a viewer goes through the volume
    echo: tuple[Any, ...] = ()  # what tells apart the volumes of one series: echo, b-value, phase and so on
    turn: tuple[float, ...] = ()  # when it was taken
    scout: bool = False


def is_sliced(data: Dataset) -> bool:
    return data.get("Modality") not in _NOT_SLICED


def each_frame(data: Dataset, which: Sequence[int]) -> Iterator[int]:
    """Those frames. While one is yielded, `part` finds its own elements in `data`."""
    own = list(data.get("PerFrameFunctionalGroupsSequence") or ())
    for frame in which:
        data.PerFrameFunctionalGroupsSequence = own[frame : frame + 1]
        yield frame
    data.PerFrameFunctionalGroupsSequence = own


def volume_frames(data: Dataset) -> Sequence[int]:
    """The frames of a file that make its volume, in order."""
    every = range(frames(data))
    if len(every) == 1 or not is_sliced(data) or not data.get("PerFrameFunctionalGroupsSequence"):
        return every
    return main_stack([slice_of(data) for _ in each_frame(data, every)])


def slice_of(data: Dataset) -> Slice:
    kind = np.ravel(part(data, "MRImageFrameTypeSequence").get("FrameType") or data.get("ImageType") or [])
    content = part(data, "FrameContentSequence")
    echo = (
        not _NOT_MAGNITUDE.isdisjoint(kind[2:]),
        _number(data, "EchoTime") or _number(part(data, "MREchoSequence"), "EffectiveEchoTime"),
        _number(data, "EchoNumbers"),
        _number(part(data, "MRDiffusionSequence"), "DiffusionBValue"),
        _number(data, "TemporalPositionIdentifier") or _number(content, "TemporalPositionIndex"),
        " ".join(kind),
    )
    turn = tuple(_number(data, name) for name in ("TriggerTime", "AcquisitionNumber", "InstanceNumber"))
    scout = bool(_SCOUT.search(f"{echo[-1]} {data.get('SeriesDescription')}"))
    position = np.array(part(data, "PlanePositionSequence").get("ImagePositionPatient") or [], float).ravel()
    if len(position) != 3:
        return Slice(None, turn[-1], 1, echo, turn, scout)
    normal = np.array([0, 0, 1]) if (axes := _axes(data)) is None else np.cross(*axes)
    plane = int(np.abs(normal).argmax())
    direction = int(np.sign(normal[plane]) * _SHOWN[plane])
    return Slice(plane, round(float(position @ normal), 2), direction, echo, turn, scout)


def main_stack(slices: Sequence[Slice]) -> list[int]:
    """Of one series' slices, those of its volume, in order: the commonest plane, and the first echo."""
    rows = [row for row, one in enumerate(slices) if not one.scout] or list(range(len(slices)))
    planes = Counter(slices[row].plane for row in rows)
    plane = max(planes, key=lambda plane: (planes[plane], plane or 0))
    places: dict[float, list[int]] = {}
    for row in sorted(rows, key=lambda row: (slices[row].echo, slices[row].turn)):
        if slices[row].plane == plane:
            places.setdefault(slices[row].place * slices[row].direction, []).append(row)
    ordered = [places[place] for place in sorted(places)]
    if plane is not None and len(ordered) > 1:
        return [own[0] for own in ordered]
    echo = min(slices[own[0]].echo for own in ordered)  # without positions to go by
    return [row for own in ordered for row in own if slices[row].echo == echo]


def turning(data: Dataset) -> tuple[bool, int, int]:
    """How a viewer turns a slice: whether rows and columns swap, and then the steps down and across."""
    if (axes := _axes(data)) is None or not is_sliced(data):
        return False, 1, 1
    in_plane = np.delete(axes * _SHOWN, np.abs(np.cross(*axes)).argmax(), axis=1)
    swapped = bool(np.abs(in_plane[::-1]).trace() > np.abs(in_plane).trace())
    across, down = np.where((in_plane[::-1] if swapped else in_plane).diagonal() < 0, -1, 1).tolist()
    return swapped, down, across


def _number(data: Dataset, name: str) -> float:
    """0 where there is none, as when an anonymiser left a word: the image is still sound."""
    try:
        return first(data, name) or 0.0
    except ValueError:
        return 0.0


def _axes(data: Dataset) -> NDArray[np.float64] | None:
    """The directions in the patient along a row and down a column, if the file gives them."""
    given = np.array(part(data, "PlaneOrientationSequence").get("ImageOrientationPatient") or [], float)
    return given.reshape(2, 3) if given.size == 6 and np.cross(*given.reshape(2, 3)).any() else None
