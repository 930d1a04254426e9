"""Results as plain data, in the shapes that `annoshift schema` prints."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from annoshift.core.evidence import Part

SCHEMA = 1


def render(data: Mapping[str, Any]) -> str:
    """ASCII, so that it is the same JSON through any pipe."""
    return json.dumps(plain(data), indent=1, allow_nan=False) + "\n"


def schema() -> str:
    """The shared shapes in this folder's schema.json, with those in each question's."""
    here = Path(__file__).parent
    whole = json.loads((here / "schema.json").read_bytes())
    for file in sorted(here.parent.glob("questions/*/schema.json")):
        own = json.loads(file.read_bytes())
        whole["oneOf"] += own["oneOf"]
        whole["$defs"] |= own["$defs"]
    return render(whole)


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
