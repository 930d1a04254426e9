"""What MLflow calls to load and run a registered model. Stored models name this module."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np

from annoshift.study.serving import load_predictor
from annoshift.util.errors import InputError


class _ImageModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, path: str) -> None:
        self._predictor = load_predictor(path)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """P(positive) for each image: a path, a file's bytes or an array of pixels.

        Text in an array or a table, which is how MLflow's REST server passes it, is a file in base64 and
        never a path, so a client can't make the server open its files.
        """
        images = model_input.iloc[:, 0].to_numpy() if hasattr(model_input, "iloc") else model_input
        if isinstance(images, np.ndarray) and images.dtype.kind in "OU":
            images = [_decoded(item) if isinstance(item, str) else item for item in images.ravel()]
        elif isinstance(images, np.ndarray) and images.dtype.kind == "i":  # JSON has no 8-bit numbers
            images = images.astype(np.uint8) if 0 <= images.min() <= images.max() <= 255 else images
        return self._predictor.predict(images)


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise InputError(
            "Text in a table or array must be an image file in base64. Give paths as a list."
        ) from None


def _load_pyfunc(path: str) -> _ImageModel:
    """MLflow calls this, by name, to load a registered model."""
    return _ImageModel(path)
