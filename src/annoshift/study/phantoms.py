"""Synthetic radiographs of a knee-like joint, whose space narrows with a hidden severity.

Drawing uses only arithmetic that IEEE 754 fixes exactly (no exp, no trigonometry, no BLAS), so a seed gives
the same bytes on every machine.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray

Field = NDArray[np.floating]

SIZE = 160
_BATCH = 250  # subjects that one process draws
_CUTS = (-0.26, 0.2, 0.99, 1.88)  # of a standard normal: grades 0 to 4 in 40, 18, 26, 13 and 3%
_AXIS = (np.arange(SIZE, dtype=np.float32) + 0.5) / (SIZE / 2) - 1


@dataclass(frozen=True)
class _Joint:
    """One joint's anatomy, in half-widths of the image. The medial side is at positive x."""

    width: float
    medial_space: float
    lateral_space: float
    spur: float  # how far osteophytes stand out at the joint's margins
    sclerosis: float  # extra density of the bone next to the joint
    notch: float
    density: float


def draw_phantoms(subjects: int, seed: int) -> tuple[NDArray[np.uint8], pd.DataFrame]:
    """Both joints of each subject, and a table of `subject`, `side` and `grade`, row for row.

    A subject's two severities correlate at 0.64, and the joints share a build. Asking for more subjects
    leaves the first ones as they were.
    """
    batches = [range(start, min(start + _BATCH, subjects)) for start in range(0, subjects, _BATCH)]
    drawn = Parallel(min(len(batches), cpu_count()))(delayed(_subjects)(batch, seed) for batch in batches)
    table = pd.DataFrame([row for _, rows in drawn for row in rows], columns=["subject", "side", "grade"])
    return np.concatenate([images for images, _ in drawn]), table


def _subjects(numbers: range, seed: int) -> tuple[NDArray[np.uint8], list[tuple[str, str, int]]]:
    images = np.empty((2 * len(numbers), SIZE, SIZE), np.uint8)
    rows: list[tuple[str, str, int]] = []
    for subject in numbers:
        rng = np.random.default_rng([seed, subject])
        disposition, *build = rng.normal(size=4).tolist()
        for side in "LR":
            severity = 0.8 * disposition + 0.6 * rng.normal()
            image = _radiograph(_joint(severity, build, rng), rng)
            images[len(rows)] = image[:, ::-1] if side == "L" else image
            rows.append((f"phantom{subject + 1:05d}", side, sum(severity >= cut for cut in _CUTS)))
    return images, rows


def _joint(severity: float, build: list[float], rng: np.random.Generator) -> _Joint:
    """Each sign of disease is a noisy view of severity, so even a perfect reader of images errs."""
    size, cartilage, density = build
    narrowing = severity + 0.3 * cartilage + 0.25 * rng.normal()
    return _Joint(
        width=0.68 + 0.025 * size,
        medial_space=max(0.012, 0.125 - 0.045 * narrowing),
        lateral_space=max(0.03, 0.14 - 0.025 * narrowing + 0.01 * rng.normal()),
        spur=0.035 * max(0.0, severity + 0.7 * rng.normal()),
        sclerosis=0.1 + 0.035 * max(-2.0, severity + 0.9 * rng.normal()),
        notch=rng.uniform(0.06, 0.1),
        density=0.3 + 0.025 * density,
    )


def _radiograph(joint: _Joint, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Position the joint, add soft tissue and the bones' texture, and expose."""
    zoom, tilt = rng.uniform(0.95, 1.05), rng.normal(0, 0.035)
    across, down = zoom * _AXIS[None, :] + rng.normal(0, 0.03), zoom * _AXIS[:, None] + rng.normal(0, 0.03)
    x, y = across + tilt * down, down - tilt * across
    tissue = 0.24 * _ramp((rng.uniform(1.0, 1.25) - np.abs(x)) / 0.45) * (1 + 0.12 * _texture(40, rng))
    bone = _femur(joint, x, y) + _tibia(joint, x, y) + _small_bones(joint, x, y, rng)
    shadow = tissue + bone * (1 + 0.07 * _texture(2, rng) + 0.07 * _texture(10, rng))
    exposed = rng.uniform(0.04, 0.12) + rng.uniform(0.9, 1.15) * shadow + rng.normal(0, 0.02) * down
    grain = rng.uniform(0.015, 0.035) * _texture(1, rng)
    return np.rint(255 * (exposed + grain)).clip(0, 255).astype(np.uint8)


def _half_space(joint: _Joint, x: Field) -> Field:
    return (joint.lateral_space + (joint.medial_space - joint.lateral_space) * _ramp(x / 0.6 + 0.5)) / 2


def _femur(joint: _Joint, x: Field, y: Field) -> Field:
    """Two condyles with a notch between them, tapering to the shaft."""
    off_centre = (np.abs(x) - 0.55 * joint.width) / joint.width
    condyles = 0.22 * off_centre * off_centre + joint.notch * _bump(x / 0.2)
    height = -_half_space(joint, x) - condyles - y
    width = joint.width * (1 - 0.45 * _ramp((-y - 0.25) / 0.9)) + joint.spur * _bump((height - 0.07) / 0.1)
    return _bone(joint, height, width - np.abs(x))


def _tibia(joint: _Joint, x: Field, y: Field) -> Field:
    """A plateau with two spines, tapering to the shaft."""
    spines = 0.9 * joint.notch * (_bump((x - 0.07) / 0.13) + 0.85 * _bump((x + 0.08) / 0.13))
    depth = y - _half_space(joint, x) + spines
    width = joint.width * (1.02 - 0.5 * _ramp((y - 0.1) / 0.9)) + 1.3 * joint.spur * _bump(
        (depth - 0.03) / 0.1
    )
    return _bone(joint, depth, width - np.abs(x))


def _bone(joint: _Joint, from_joint: Field, from_side: Field) -> Field:
    """A bone's shadow, given each pixel's distances inside its two edges. The corner is rounded."""
    u, v = np.maximum(0.09 - from_joint, 0), np.maximum(0.09 - from_side, 0)
    inside = _ramp((0.09 - np.sqrt(u * u + v * v)) / 0.03 + 0.5)
    thickness = 0.7 + 0.3 * _ramp(from_side / 0.35) + 0.18 * _bump(from_side / 0.07)
    return inside * (joint.density * thickness + joint.sclerosis * _bump(from_joint / 0.15))


def _small_bones(joint: _Joint, x: Field, y: Field, rng: np.random.Generator) -> Field:
    """The patella and the fibula's head, which say nothing about severity."""
    shadow = np.zeros_like(x)
    for centre_x, centre_y, radius_x, radius_y in ((0.0, -0.58, 0.33, 0.35), (-0.58, 0.85, 0.17, 0.42)):
        u = (x - rng.normal(centre_x, 0.04)) / radius_x
        v = (y - rng.normal(centre_y, 0.05)) / radius_y
        shadow += rng.uniform(0.25, 0.45) * joint.density * _ramp((1 - u * u - v * v) / 0.35)
    return shadow


def _texture(grain: int, rng: np.random.Generator) -> Field:
    """Noise between −1 and 1, linear between random values `grain` pixels apart."""
    knots = 2 * rng.random((SIZE // grain + 1,) * 2, dtype=np.float32) - 1
    index, offset = np.divmod(np.arange(SIZE), grain)
    weight = (offset / grain).astype(np.float32)
    rows = knots[:, index] * (1 - weight) + knots[:, index + 1] * weight
    return rows[index] * (1 - weight[:, None]) + rows[index + 1] * weight[:, None]


def _ramp(t: Field) -> Field:
    """0 below 0, 1 above 1, and smooth between."""
    t = t.clip(0, 1)
    return t * t * (3 - 2 * t)


def _bump(t: Field) -> Field:
    """1 at 0, falling smoothly to 0 at ±1."""
    return _ramp(1 - np.abs(t))
