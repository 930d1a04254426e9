"""Synthetic data for the demo and the examples: two clinics that grade one boundary differently, and more."""

from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.util.errors import InputError
from annoshift.util.files import write_text

STORY = (
    "Two synthetic tables of knees, graded 0 to 4. The clinics see the same kind of patient and measure\n"
    "alike, but South gives a 2 to some knees that North would call a 1."
)
OPTIONS = {"label": "grade", "id": "knee", "group": "patient"}

_PATIENTS = 1500
_BOUNDARIES = {"North": (-0.5, 0.3, 0.8, 1.4), "South": (-0.5, -0.15, 0.8, 1.4)}  # on the true severity


def tables(seed: int = 0) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    return {name: _clinic(name, boundaries, rng) for name, boundaries in _BOUNDARIES.items()}


def _clinic(name: str, boundaries: tuple[float, ...], rng: np.random.Generator) -> pd.DataFrame:
    patient = np.repeat(np.arange(_PATIENTS), 2)
    severity = 0.6 * rng.normal(size=_PATIENTS)[patient] + 0.8 * rng.normal(size=len(patient))

    def seen(noise: float) -> np.ndarray:
        return rng.normal(severity, noise)

    return pd.DataFrame(
        {
            "knee": [f"K{number:05}" for number in _knees(name)],
            "patient": [f"{name[0]}{number + 1:04}" for number in patient],
            "side": np.tile(["left", "right"], _PATIENTS),
            "joint_space_mm": (4.4 - 0.9 * seen(0.5)).clip(0).round(3),
            "osteophyte_mm2": np.exp(1 + 0.6 * seen(0.6)).round(3),
            "varus_degrees": (1 + 1.5 * seen(1.5)).round(2),
            "grade": np.searchsorted(boundaries, seen(0.15)),
        }
    )


def _knees(clinic: str) -> np.ndarray:
    """Numbers that don't tell the clinic."""
    numbers = np.random.default_rng(0).permutation(2 * _PATIENTS * len(_BOUNDARIES)) + 1
    return numbers.reshape(len(_BOUNDARIES), -1)[list(_BOUNDARIES).index(clinic)]


def ratings(seed: int = 0) -> pd.DataFrame:
    """Six raters, three to a case. Dee is lenient, Fay is careless, and Bob is dealt the sicker cases."""
    rng, names = np.random.default_rng(seed), np.array(["Ann", "Bob", "Cem", "Dee", "Eli", "Fay"])
    severity = rng.normal(size=900)
    luck = rng.gumbel(size=(len(severity), len(names))) + np.outer(severity, names == "Bob")
    case, rater = np.repeat(np.arange(len(severity)), 3), names[np.argsort(-luck)[:, :3].ravel()]
    seen = rng.normal(severity[case] + 0.4 * (rater == "Dee"), np.where(rater == "Fay", 1.6, 0.3))
    seen /= np.where(rater == "Fay", 1.8, 1)
    return pd.DataFrame({"case": case + 1, "rater": rater, "grade": np.searchsorted((-0.5, 0.3, 1.0), seen)})


def history(seed: int = 0) -> pd.DataFrame:
    """Two years of one clinic, with sicker winters. From April 2025 it grades as South does."""
    rng = np.random.default_rng(seed)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(731, size=4800)), "D")
    severity = rng.normal(0.4 * np.cos(2 * np.pi * dates.day_of_year / 365))
    seen = rng.normal(severity, 0.15)
    north, south = (np.searchsorted(own, seen) for own in _BOUNDARIES.values())
    return pd.DataFrame(
        {
            "date": dates,
            "joint_space_mm": (4.4 - 0.9 * rng.normal(severity, 0.5)).round(3),
            "osteophyte_mm2": np.exp(1 + 0.6 * rng.normal(severity, 0.6)).round(4),
            "grade": np.where(dates < pd.Timestamp("2025-04-01"), north, south),
        }
    )


def write(folder: Path) -> list[Path]:
    """Save the tables. A file that holds anything else is never replaced."""
    texts = {
        folder / f"{name}.csv": table.to_csv(index=False, lineterminator="\n")
        for name, table in tables().items()
    }
    try:
        for path, text in texts.items():
            if path.exists() and path.read_bytes() != text.encode():
                raise InputError(
                    f"{path} exists, and isn't the demo's. Name another folder: annoshift demo FOLDER"
                )
        for path, text in texts.items():
            write_text(path, text)
    except OSError as error:
        raise InputError(
            f"The demo can't write in {folder}: {error.strerror}. Name another folder: annoshift demo FOLDER"
        ) from None
    return list(texts)
