"""Images to numbers, by a frozen ImageNet ResNet-18."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from annoshift.inputs.image.weights import resnet18
from annoshift.util.errors import InputError
from annoshift.util.words import brief

if TYPE_CHECKING:
    import torch
    from torchvision.models import ResNet

Images = NDArray[np.uint8]

GRID = 3
DIMENSIONS = 256 * GRID * GRID
MEAN = (0.485, 0.456, 0.406)
SD = (0.229, 0.224, 0.225)
_BATCH = {"cpu": 8, "mps": 64, "cuda": 256}  # on a CPU, small batches stay in its cache
log = logging.getLogger(__name__)


def trunk(state: Mapping[str, torch.Tensor]) -> torch.nn.Module:
    """The network up to its third stage, averaged on a 3×3 grid: `DIMENSIONS` numbers an image.

    The grid keeps where a feature is, such as at the joint space, which pooling the whole image loses.
    """
    from torch import nn

    net = fused(resnet18(state, top=False))
    stages = (net.conv1, net.maxpool, net.relu, net.layer1, net.layer2, net.layer3)  # ReLU commutes with max
    pool = nn.AdaptiveAvgPool2d(GRID)
    # Apple's GPUs can't pool into cells of unequal size.
    pool.register_forward_pre_hook(lambda _, given: given[0].cpu() if given[0].is_mps else None)
    return nn.Sequential(*stages, pool, nn.Flatten()).eval()


def fused(network: ResNet) -> ResNet:
    """Fold each batch norm into the convolution before it, in place: the same outputs, sooner."""
    from torch import nn
    from torch.nn.utils import fuse_conv_bn_eval

    for parent in list(network.modules()):
        for conv, norm in (("conv1", "bn1"), ("conv2", "bn2"), ("0", "1")):
            if isinstance(getattr(parent, norm, None), nn.BatchNorm2d):
                setattr(parent, conv, fuse_conv_bn_eval(getattr(parent, conv), getattr(parent, norm)))
                setattr(parent, norm, nn.Identity())
    return network


def run(network: torch.nn.Module, images: Images) -> NDArray[np.float32]:
    """A network's output for each image. Only one batch is held as floats at a time."""
    import torch

    check_images(images)
    device = best_device()
    network = placed(network, device).eval()
    step, total = _BATCH[device.type], len(images)
    with torch.inference_mode():
        width = network(to_input(images[:0], device)).shape[1]
        output = np.empty((total, width), np.float32)
        for start in range(0, total, step):
            batch = to_input(images[start : start + step], device)
            output[start : start + step] = network(batch).float().cpu().numpy()
    return output


def check_images(images: Images) -> None:
    """Refuse what would be scaled wrongly."""
    if images.ndim != 3 or images.dtype != np.uint8:
        raise InputError(
            f"The images are {images.dtype} with shape {images.shape}. "
            f"Give grey uint8 images, shaped (images, height, width)."
        )


@cache
def best_device() -> torch.device:
    """A CUDA GPU that works, or Apple's, or else the CPU."""
    import torch

    if torch.cuda.is_available():
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.ones(2, device="cuda").mul(2).sum().item()  # fails if torch has no code for this GPU
            return torch.device("cuda")
        except RuntimeError as error:
            log.warning("Warning: This torch can't use the GPU (%s), so the CPU is used.", brief(error))
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def placed(network: torch.nn.Module, device: torch.device) -> torch.nn.Module:
    """The network on `device`, channels last, which is the faster layout for convolutions."""
    import torch

    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def with_quick_linears(network: torch.nn.Module) -> torch.nn.Module:
    """The same network, for inference, with its linear layers run by oneDNN where MKL would run them.

    They are most of a transformer's work, and MKL does them at half the speed on AMD's processors.
    """
    import torch

    def forward(layer: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
        rows = x.reshape(-1, layer.in_features).to_mkldnn()
        output = torch.nn.functional.linear(rows, layer.weight, layer.bias).to_dense()
        return output.view(*x.shape[:-1], layer.out_features)

    if best_device().type == "cpu" and torch.backends.mkl.is_available():
        for layer in network.modules():
            if type(layer) is torch.nn.Linear:
                layer.forward = partial(forward, layer)  # type: ignore[method-assign]
    return network


def to_input(
    images: Images, device: torch.device, mean: Sequence[float] = MEAN, sd: Sequence[float] = SD
) -> torch.Tensor:
    """Grey or RGB levels to normalised channels: by default, the three that ImageNet networks take."""
    import torch

    levels = torch.from_numpy(images.copy()).to(device) / 255
    centre, scale = torch.tensor((mean, sd), dtype=torch.float32, device=device)
    return (((levels if images.ndim == 4 else levels[..., None]) - centre) / scale).permute(0, 3, 1, 2)
