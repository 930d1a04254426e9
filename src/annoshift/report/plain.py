"""Any value as the few types that JSON has."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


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
