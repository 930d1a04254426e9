"""What MLflow calls to load and run a registered model. Stored models name this module."""

import base64
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from annoshift.study.serving import load_predictor
from annoshift.util.errors import InputError

_SERVED = "__pyfunc_model_path__"  # set in MLflow's server


class _ImageModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, path: str) -> None:
        self._predictor = load_predictor(path)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """P(positive) for each image: a path, a file's bytes or an array of pixels.

        MLflow's server passes a request as an array, a table or a mapping. Text in any of those is a file in
        base64 and never a path, so a client can't make the server open its files.
        """
        images = model_input
        if isinstance(images, Mapping):
            if len(images) != 1:
                raise InputError("Give one column or key, which holds the images.")
            images = np.atleast_1d(*images.values())
        elif hasattr(images, "iloc"):
            images = (images.iloc[:, 0] if images.ndim == 2 else images).to_numpy()
        elif _SERVED in os.environ:
            images = np.atleast_1d(images)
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
