"""Results as plain data, in the shapes that schema.json publishes."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from annoshift.core.evidence import Part

SCHEMA = 1


def render(data: Mapping[str, Any]) -> str:
    """ASCII, so that it is the same JSON through any pipe."""
    return json.dumps(plain(data), indent=1, allow_nan=False) + "\n"


def schema() -> str:
    return files("annoshift.report").joinpath("schema.json").read_text(encoding="utf-8")


def plain(value: Any) -> Any:
    """Only what JSON has: null for a number that isn't finite, lists for other collections, else text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [plain(item) for item in value] if isinstance(value, Iterable) else str(value)


def part_of(part: Part) -> dict[str, Any]:
    gap = part.gap
    return {
        "name": part.name,
        "levels": part.levels,
        "status": "not_identifiable" if gap is None else "detected" if gap.found else "not_detected",
        "kind": gap and gap.found,
        "low": gap and gap.low,
        "high": gap and gap.high,
    }
