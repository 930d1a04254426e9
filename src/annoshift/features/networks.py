"""Building the networks that embed pictures. Each is a function from a batch to a row for each picture."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from annoshift.features import weights
from annoshift.features.images import Images, best_device, placed, to_input, trunk
from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import brief, listing

if TYPE_CHECKING:
    from torch import Tensor

Network = Callable[[Images], "Tensor"]


def resnet18(path: Path) -> Network:
    state = weights.read_state(path)
    from annoshift.features import winograd

    floats = {
        name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in state.items()
    }
    device = best_device()
    plain = cache(lambda: placed(trunk(floats), device))
    quick = winograd.trunk(floats) if device.type == "cpu" else None

    def embed(pictures: Images) -> Tensor:
        return quick(pictures) if quick and pictures.ndim == 3 else plain()(to_input(pictures, device))

    embed(np.zeros((1, 32, 32), np.uint8))  # tensors of other shapes fail here
    return embed


def from_timm(name: str, path: Path, arguments: Mapping[str, Any], *, with_patches: bool = False) -> Network:
    """Its pooled features, or a transformer's class token and its mean patch."""
    import timm

    network: Any = timm.create_model(name, **{**arguments, "num_classes": 0})
    if missing := network.load_state_dict(weights.read_state(path), strict=False).missing_keys:
        raise KeyError(f"it lacks {listing(missing, 3, quoted=False)}")
    device, config = best_device(), network.pretrained_cfg
    network, patches = placed(network, device).eval(), getattr(network, "patch_embed", None)
    any_size = getattr(network, "dynamic_img_size", False)
    fixed = config.get("fixed_input_size") or getattr(patches, "strict_img_size", False)

    def embed(pictures: Images) -> Tensor:
        x = to_input(pictures, device, config["mean"], config["std"])
        if any_size:
            x = _in_whole_patches(x, network.patch_embed.patch_size[0])
        elif fixed:
            x = _resized(x, config["input_size"][1:])
        return _summary(network.forward_features(x)) if with_patches else network(x)

    return _explained(embed, name, config["input_size"][1])


def from_transformers(name: str, path: Path, scale: Mapping[str, Sequence[float]]) -> Network:
    """A vision model in Hugging Face's own format. No code from its folder is run."""
    require_extra("images", "transformers")
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, loading = transformers.AutoModel.from_pretrained(
        path.parent,
        use_safetensors=True,
        trust_remote_code=False,
        local_files_only=True,
        output_loading_info=True,
    )
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
        raise KeyError(f"it lacks {listing(missing, 3, quoted=False)}")
    device = best_device()
    network = getattr(model, "vision_model", model).to(device, torch.float32).eval()
    takes = inspect.signature(network.forward).parameters
    if "pixel_values" not in takes:
        raise InputError(f"{name} is no model of images. Give one such as facebook/dinov2-small.")
    patch = getattr(network.config, "patch_size", 1)
    options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}

    def embed(pictures: Images) -> Tensor:
        x = _in_whole_patches(to_input(pictures, device, **scale), patch)
        last = network(pixel_values=x, **options).last_hidden_state
        return last.mean(dim=(2, 3)) if last.ndim == 4 else _summary(last)

    return _explained(embed, name, getattr(network.config, "image_size", 224))


def pixel_scale(folder: Path) -> str:
    """As JSON, the mean and SD by which a model of Hugging Face's wants its pixels, if its folder says."""
    file = folder / "preprocessor_config.json"
    stated = json.loads(file.read_bytes()) if file.is_file() else {}
    names = {"mean": "image_mean", "sd": "image_std"}
    return json.dumps({ours: stated[theirs] for ours, theirs in names.items() if theirs in stated})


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
