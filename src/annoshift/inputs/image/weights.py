"""Getting published weights, checked, and building the ImageNet ResNet-18 from its own."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from annoshift.util.errors import InputError, require_extra

if TYPE_CHECKING:
    from torch import Tensor
    from torchvision.models import ResNet

_REPOSITORY = "timm/resnet18.a1_in1k"
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
FILE = "model.safetensors"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
DINOV2_SHA256 = "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"
_PINNED = {_REPOSITORY: _REVISION, f"timm/{DINOV2}": "4610ca143709d58a633b6397a74412c2c3842454"}
_URL = f"https://huggingface.co/{_REPOSITORY}/resolve/{_REVISION}/{FILE}"


def resnet18_weights(local_file: str | Path | None = None) -> Path:
    """The pinned weights: `local_file` if given, else Hugging Face's cache, else a download into it."""
    path = Path(local_file).expanduser() if local_file else fetch(_REPOSITORY)
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"Can't read the weights file {path}: {error.strerror}. Give the path of a copy of {_URL}"
        ) from None
    if digest != SHA256:
        fix = f"Give a copy of {_URL}" if local_file else f"Delete it and {path.resolve()}, then run again."
        raise InputError(
            f"{path} is not the pinned ImageNet ResNet-18: its SHA-256 is {digest}, not {SHA256}. {fix}"
        )
    return path


def without_telemetry() -> None:
    """Call this before any use of Hugging Face's hub."""
    require_extra("images", "huggingface_hub")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import, and by the native downloader
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # in case it was imported before


def fetch(repository: str, revision: str | None = None, file: str = FILE) -> Path:
    """A model's weights, or another of its files, from Hugging Face's cache, or else downloaded into it."""
    without_telemetry()
    from huggingface_hub import hf_hub_download

    token = False if repository in _PINNED else None  # another may be one that only the user has access to
    revision = revision or _PINNED.get(repository)
    try:
        with suppress(FileNotFoundError):  # what is cached is used without any request
            return Path(hf_hub_download(repository, file, revision=revision, local_files_only=True))
        return Path(hf_hub_download(repository, file, revision=revision, token=token))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise InputError(
            f"The {'ImageNet ResNet-18' if repository == _REPOSITORY else repository} weights are not cached "
            f"and could not be downloaded ({type(error).__name__}). Check the name and the connection, "
            f"or fetch https://huggingface.co/{repository}/resolve/{revision or 'main'}/{FILE} on another "
            "machine and give it as the weights file."
        ) from error


def read_state(weights: Path) -> dict[str, Tensor]:
    """The tensors of a weights file, by torchvision's names."""
    require_extra("images", "torch", "torchvision", "safetensors")
    from safetensors.torch import load_file

    return load_file(weights)


def at_usual_scale(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The same network, with each convolution's weights at the scale of He's initialisation.

    The batch norm after a convolution cancels its scale, but Adam's steps don't grow with it. The pinned
    weights are up to ten times the usual size, so a usual learning rate would hardly move them.
    """
    scaled = dict(state)
    for name, weight in state.items():
        if weight.ndim == 4:
            norm = name.removesuffix(".weight").replace("conv", "bn").replace("downsample.0", "downsample.1")
            factor = math.sqrt(2 / weight[:, 0].numel()) / float(weight.square().mean().sqrt())
            scaled[name] = weight * factor
            scaled[f"{norm}.running_mean"] = state[f"{norm}.running_mean"] * factor
            scaled[f"{norm}.running_var"] = state[f"{norm}.running_var"] * factor**2
    return scaled


def resnet18(state: Mapping[str, Tensor], *, top: bool = True) -> ResNet:
    """The network, holding a copy of `state`. Nothing is initialised at random: a missing tensor raises.

    Without its `top`, it lacks the fourth stage and the classifier, and `state` may lack them too.
    """
    import torch
    import torchvision

    with torch.device("meta"):
        network = torchvision.models.resnet18(num_classes=len(state["fc.bias"]) if top else 1)
    if not top:
        del network.layer4, network.fc
    network.load_state_dict({name: state[name].clone() for name in network.state_dict()}, assign=True)
    return network.eval()
