"""The network that embeds images: the study's ResNet-18, a timm model, or weights from a file."""

from __future__ import annotations

import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from annoshift.features import weights
from annoshift.features.images import Images, best_device, placed, to_input, trunk
from annoshift.read.images.cache import digest
from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import brief, listing, quote

if TYPE_CHECKING:
    from torch import Tensor

_DEFAULT = "resnet18"
BATCH = 16
_EMBEDDING = 3  # raise it when the same weights would give other numbers, so that cached ones aren't used
_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".tar")
_EARLY_TENSOR = re.compile(r"(layer1\.[01]\.)?(conv|bn)[12]\.\w+")
_building = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """A network, by name and weights. Each process builds it when it is first needed."""

    name: str = _DEFAULT  # ours, or timm's
    sha256: str = weights.SHA256
    file: Path | None = None  # None for the weights that are published under the name
    config: str = ""  # as JSON: what the config.json beside the file adds to timm's own settings

    @property
    def key(self) -> str:
        return digest(_EMBEDDING, self.name, self.sha256, *filter(None, [self.config]))

    def __call__(self, pictures: Images) -> NDArray[np.float32]:
        """Up to `BATCH` pictures. Batches are filled up, since the last digits can depend on their size."""
        import torch

        with _building:
            network = _built(self)
        full = np.zeros((BATCH, *pictures.shape[1:]), np.uint8)
        full[: len(pictures)] = pictures
        with torch.inference_mode():
            output = network(full).flatten(1).float().cpu().numpy()[: len(pictures)]
        if not np.isfinite(output).all():
            raise InputError(f"{self.file or self.name} gives values that aren't numbers. Check its weights.")
        return output


def choose(given: str | None) -> Encoder:
    """From `--encoder`: a name, a weights file, or `NAME=FILE`."""
    if not given or given == _DEFAULT:
        return Encoder()
    name, _, file = ("", "", given) if _is_file(given) else given.removeprefix("timm/").partition("=")
    if not file:
        return Encoder(name, _sha256(_published(name)))
    path = Path(file).expanduser().absolute()
    path = path / weights.FILE if os.path.isdir(path) else path  # noqa: PTH112
    sha256, tensors = _sha256(path), _tensor_names(path)
    name = name or _architecture(path, tensors)
    if name != _DEFAULT:
        _check_name(name)
    elif not _is_resnet18(tensors):
        raise InputError(f"{path} doesn't hold a ResNet-18. Name its timm architecture: --encoder NAME=FILE.")
    return Encoder(name, sha256, path, "" if name == _DEFAULT else _config(path, name))


@contextmanager
def reproducible() -> Iterator[None]:
    """One thread for each batch, and full float32 on a GPU, so that any machine gives the same embedding."""
    import torch

    convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    threads, precision = torch.get_num_threads(), convolutions.fp32_precision
    torch.set_num_threads(1)
    convolutions.fp32_precision = "ieee"
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        convolutions.fp32_precision = precision


def _is_file(text: str) -> bool:
    """Whether it names weights that exist, or looks like a path and not like a model's name."""
    path = Path(text).expanduser()
    if any(map(os.path.isfile, (path, path / weights.FILE))):
        return True
    named = "=" in text or text.startswith("timm/")
    return not named and (path.suffix in (".safetensors", *_PICKLES) or path.name != text)


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Can't read the weights file {path}: {error.strerror}. Check --encoder.") from None


def _tensor_names(path: Path) -> set[str]:
    require_extra("images", "safetensors")
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            return set(file.keys())
    except SafetensorError:
        raise InputError(
            f"{path} is not a whole safetensors file. PyTorch's own files are pickles, which can run code "
            "and are never loaded: save the weights with safetensors.torch.save_model(model, "
            "'model.safetensors')."
        ) from None


def _is_resnet18(tensors: set[str]) -> bool:
    """By its stem and first stage, where its relatives differ."""
    early = (name for name in tensors if name.startswith(("conv1.", "layer1.")))
    return "layer3.1.conv2.weight" in tensors and all(map(_EARLY_TENSOR.fullmatch, early))


def _architecture(path: Path, tensors: set[str]) -> str:
    """ResNet-18 is told by its tensors, and another by the config.json that timm saves beside them."""
    if _is_resnet18(tensors):
        return _DEFAULT
    try:
        config = json.loads(path.with_name("config.json").read_bytes())
        return ".".join(filter(None, [config["architecture"], config.get("pretrained_cfg", {}).get("tag")]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} doesn't hold a ResNet-18, and has no config.json of timm's beside it. Name its timm "
            f"architecture, as in --encoder resnet50={path.name}."
        ) from None


def _config(path: Path, name: str) -> str:
    """The `model_args`, and the pixels' mean and SD, from a config.json of this architecture."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        config = json.loads(path.with_name("config.json").read_bytes())
        if config["architecture"] == name.partition(".")[0]:
            inputs = config.get("pretrained_cfg", config)
            overlay = {key: inputs[key] for key in ("mean", "std", "input_size") if key in inputs}
            return json.dumps(
                {**config.get("model_args", {}), "pretrained_cfg_overlay": overlay}, sort_keys=True
            )
    return ""


def _check_name(name: str) -> None:
    require_extra("images", "timm")
    import timm

    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained()):
        close = get_close_matches(name, timm.list_pretrained() if "." in name else timm.list_models())
        raise InputError(
            f"--encoder {quote(name)} is neither a timm model nor a file. "
            + (f"The nearest names are {listing(close)}." if close else "Give one, such as resnet50.a1_in1k.")
        )


def _published(name: str) -> Path:
    _check_name(name)
    import timm

    config = timm.models.get_pretrained_cfg(name)
    if not (config and config.hf_hub_id):
        raise InputError(f"timm has no published weights for {quote(name)}. Give yours: --encoder NAME=FILE.")
    repository, _, revision = config.hf_hub_id.partition("@")
    return weights.fetch(repository, revision or None)


@lru_cache(maxsize=1)
def _built(encoder: Encoder) -> Callable[[Images], Tensor]:
    if encoder == Encoder():
        path = weights.resnet18_weights()
    elif _sha256(path := encoder.file or _published(encoder.name)) != encoder.sha256:
        raise InputError(f"The weights in {path} aren't those that this run began with. Run again.")
    try:
        return _resnet18(path) if encoder.name == _DEFAULT else _timm(encoder, path)
    except (KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"{path} doesn't fit {encoder.name} ({brief(error)}). Check --encoder.") from None


def _resnet18(path: Path) -> Callable[[Images], Tensor]:
    state = weights.read_state(path)
    from annoshift.features import winograd

    floats = {
        name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in state.items()
    }
    if (device := best_device()).type == "cpu":
        embed = winograd.trunk(floats)
        embed(np.zeros((1, 32, 32), np.uint8))  # tensors of other shapes fail here
        return embed
    network = placed(trunk(floats), device)
    return lambda pictures: network(to_input(pictures, device))


def _timm(encoder: Encoder, path: Path) -> Callable[[Images], Tensor]:
    """Its pooled features. One that takes a fixed size gets the pictures resized to that."""
    import timm
    import torch

    name = encoder.name
    network: Any = timm.create_model(name, **json.loads(encoder.config or "{}") | {"num_classes": 0})
    if missing := network.load_state_dict(weights.read_state(path), strict=False).missing_keys:
        raise KeyError(f"it lacks {listing(missing, 3, quoted=False)}")
    device, config = best_device(), network.pretrained_cfg
    network = placed(network, device).eval()
    mean, sd = torch.tensor((config["mean"], config["std"]), device=device)[:, :, None, None]

    fixed = config.get("fixed_input_size") or getattr(
        getattr(network, "patch_embed", None), "strict_img_size", False
    )

    def embed(pictures: Images) -> Tensor:
        grey = torch.from_numpy(pictures).to(device)[:, None] / 255
        if fixed:
            grey = torch.nn.functional.interpolate(
                grey, config["input_size"][1:], mode="bicubic", antialias=True
            )
        try:
            return network((grey - mean) / sd)
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"{name} can't embed pictures of {pictures.shape[1]} pixels ({brief(error)}). Try "
                f"--image-size {config['input_size'][1]}, or a smaller encoder."
            ) from None

    return embed
