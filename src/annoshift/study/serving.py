"""A trained model as one safetensors file: images in, probabilities out, with the preprocessing inside."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file, save
from scipy.special import expit

from annoshift.core.arrays import Floats
from annoshift.inputs.image.resnet import DIMENSIONS, Images, fused, run, trunk
from annoshift.inputs.image.weights import read_state, resnet18
from annoshift.read.images.pictures import read_image
from annoshift.read.images.pixels import from_pixels
from annoshift.util.errors import InputError, require_extra, require_format
from annoshift.util.files import atomic

if TYPE_CHECKING:
    import torch

_FORMAT = 1
_SIZE = 160  # of the images that the study trains on
_CHUNK = 256  # images decoded at a time


@dataclass(frozen=True, eq=False)
class Predictor:
    """A network, and a linear head from its outputs to the log-odds of a positive label."""

    network: torch.nn.Module
    coef: Floats
    intercept: float
    size: int

    def predict(self, images: Any) -> Floats:
        """P(positive) for an image or a sequence of them, each a path, a file's bytes or an array of pixels.

        A 3-D array is a stack of grey images, unless its last axis has the 1, 3 or 4 channels of one image.
        """
        items = [images] if _is_one(images) else list(images)
        probabilities = np.empty(len(items))
        for start in range(0, len(items), _CHUNK):
            batch = np.stack([self._prepared(item) for item in items[start : start + _CHUNK]])
            probabilities[start : start + _CHUNK] = expit(
                run(self.network, batch) @ self.coef + self.intercept
            )
        return probabilities

    def _prepared(self, image: Any) -> Images:
        if isinstance(image, str | os.PathLike | bytes):
            return read_image(image if isinstance(image, bytes) else Path(image), self.size)
        return from_pixels(np.asarray(image), self.size)


def _is_one(images: Any) -> bool:
    if isinstance(images, np.ndarray):
        return images.ndim == 2 or (images.ndim == 3 and images.shape[2] in (1, 3, 4))
    return isinstance(images, str | os.PathLike | bytes)


def save_frozen(path: Path, weights: Path, coef: ArrayLike, intercept: float) -> None:
    """Store a logistic head with the layers of the frozen network that it needs."""
    tensors = {
        name: own for name, own in load_file(weights).items() if not name.startswith(("layer4.", "fc."))
    }
    _save(
        path, tensors | {"head": np.append(np.asarray(coef, float).reshape(DIMENSIONS), intercept)}, "frozen"
    )


def save_fine_tuned(path: Path, state: Mapping[str, torch.Tensor]) -> None:
    """Store a network that `fine_tune` trained."""
    _save(path, {name: tensor.contiguous().numpy() for name, tensor in state.items()}, "fine_tuned")


def _save(path: Path, tensors: dict[str, Any], kind: str) -> None:
    notes = {"format": _FORMAT, "kind": kind, "size": _SIZE}
    with atomic(path) as scratch:  # one metadata key, since several are written in no fixed order
        scratch.write_bytes(save(tensors, {"annoshift": json.dumps(notes)}))


def load_predictor(path: str | Path) -> Predictor:
    """Open a stored model. It needs no other file and no network."""
    require_extra("images", "torch", "torchvision", "safetensors")
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            notes = json.loads(file.metadata()["annoshift"])
        version, kind, size = notes["format"], notes["kind"], notes["size"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a model that annoshift stored ({error}). Check the path.") from None
    require_format(path, version, _FORMAT)
    state = read_state(Path(path))
    if kind == "fine_tuned":
        return Predictor(fused(resnet18(state)), np.array([-1.0, 1.0]), 0.0, size)
    head = state.pop("head").numpy().copy()
    return Predictor(trunk(state), head[:-1], float(head[-1]), size)
