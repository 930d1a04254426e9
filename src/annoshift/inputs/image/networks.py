"""Building the networks that embed pictures. Each is a function from a batch to a row for each picture."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annoshift.inputs.image import weights
from annoshift.inputs.image.resnet import Images, best_device, placed, to_input, trunk, with_quick_linears
from annoshift.inputs.pretrained import Pretrained
from annoshift.util.errors import InputError
from annoshift.util.words import brief, listing

if TYPE_CHECKING:
    from torch import Tensor

Network = Callable[[Images], "Tensor"]
Scale = Mapping[str, Sequence[float]]  # the `mean` and `sd` by which a network wants its pixels

PROCESSORS = ("preprocessor_config.json", "processor_config.json")  # as Transformers 4 and 5 save them
_LARGE, _FEW = 128**2, 4  # a CPU takes pictures of more pixels so many at a time, which stay in its cache


def resnet18(path: Path, scale: Scale) -> Network:
    """Without a `scale`, it takes ImageNet's."""
    state = weights.read_state(path)
    from annoshift.inputs.image import winograd

    floats = {
        name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in state.items()
    }
    device = best_device()
    plain = cache(lambda: placed(trunk(floats), device))
    quick = winograd.trunk(floats) if device.type == "cpu" and not scale else None

    def embed(pictures: Images) -> Tensor:
        if quick and pictures.ndim == 3:
            return quick(pictures)
        return plain()(to_input(pictures, device, **scale))

    embed(np.zeros((1, 32, 32), np.uint8))  # tensors of other shapes fail here
    return embed


def from_timm(name: str, path: Path, arguments: Mapping[str, Any], *, with_patches: bool = False) -> Network:
    """Its pooled features, or a transformer's class token and its mean patch."""
    import timm
    import torch

    network: Any = timm.create_model(name, **{**arguments, "num_classes": 0})
    if missing := network.load_state_dict(weights.read_state(path), strict=False).missing_keys:
        raise KeyError(f"it lacks {listing(missing, 3, quoted=False)}")
    device, config = best_device(), network.pretrained_cfg
    network = with_quick_linears(placed(network, device).eval())
    patches = getattr(network, "patch_embed", None)
    any_size = getattr(network, "dynamic_img_size", False)
    fixed = config.get("fixed_input_size") or getattr(patches, "strict_img_size", False)

    def embed(pictures: Images) -> Tensor:
        x = to_input(pictures, device, config["mean"], config["std"])
        if any_size:
            x = _in_whole_patches(x, network.patch_embed.patch_size[0])
        elif fixed:
            x = _resized(x, config["input_size"][1:])
        parts = x.split(_FEW) if x.is_cpu and x[0, 0].numel() > _LARGE else [x]
        return torch.cat(
            [_summary(network.forward_features(p)) if with_patches else network(p) for p in parts]
        )

    return _explained(embed, name, config["input_size"][1])


def from_transformers(name: str, folder: Path) -> Network:
    """A vision model in Hugging Face's own format, or the half of a model that looks at images."""
    loaded = Pretrained(name, folder, "Give --encoder another, such as facebook/dinov2-small.")
    import torch

    network = getattr(loaded.model, "vision_model", loaded.model)
    takes, config = inspect.signature(network.forward).parameters, network.config
    if "pixel_values" not in takes:
        raise loaded.refusal("is no model of images")
    with loaded.refusing("prepares its images in a way that we can't"):
        scale = _pixel_scale(folder)
    if usual := getattr(config, "image_size", None):
        loaded.advice += f" If it takes only its own size, give --image-size {np.max(usual)}."
    patch, config.mask_ratio = int(np.max(getattr(config, "patch_size", 1))), 0.0

    def embed(pictures: Images) -> Tensor:
        x = _in_whole_patches(to_input(pictures, best_device(), **scale), patch)
        # A masked autoencoder shuffles its patches by this noise, even when it masks none.
        order = torch.arange(x[0, 0].numel() // patch**2, device=x.device).expand(len(x), -1)
        options = {"interpolate_pos_encoding": True, "noise": order}
        last = network(pixel_values=x, **{key: options[key] for key in options if key in takes})
        last = last.last_hidden_state
        return last.mean(dim=(2, 3)) if last.ndim == 4 else _summary(last)

    return loaded.checked(embed, "these pictures")


def _pixel_scale(folder: Path) -> Scale:
    """From what the model's own processor makes of black and white, if it has one."""
    if not any((folder / file).is_file() for file in PROCESSORS):
        return {}
    import transformers
    from PIL import Image

    processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    plain = [Image.new("RGB", (224, 224), colour) for colour in ("black", "white")]
    given = processor(plain, return_tensors="pt")["pixel_values"]
    _, _, height, width = given.shape
    black, white = given[:, :, height // 2, width // 2].float()
    return {"mean": (black / (black - white)).tolist(), "sd": (1 / (white - black)).tolist()}


def _summary(tokens: Tensor) -> Tensor:
    import torch

    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)


def _in_whole_patches(x: Tensor, patch: int) -> Tensor:
    return _resized(x, [max(round(side / patch), 1) * patch for side in x.shape[2:]])


def _resized(x: Tensor, shape: Sequence[int]) -> Tensor:
    from torch.nn.functional import interpolate

    return x if tuple(x.shape[2:]) == tuple(shape) else interpolate(x, shape, mode="bicubic", antialias=True)


def _explained(embed: Network, name: str, usual_size: object) -> Network:
    def explained(pictures: Images) -> Tensor:
        try:
            return embed(pictures)
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(
                f"{name} can't embed pictures of {min(pictures.shape[1:3])} pixels ({brief(error)}). Try "
                f"--image-size {usual_size}, or a smaller encoder."
            ) from None

    return explained
