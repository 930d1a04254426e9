"""Which network embeds the images: one of our two, one of timm's or Hugging Face's, or weights in a file."""

from __future__ import annotations

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.inputs.image import networks, weights
from annoshift.inputs.image.resnet import MEAN, SD, Images, best_device
from annoshift.read.images.cache import digest
from annoshift.util.errors import InputError, require_extra
from annoshift.util.words import brief, listing, quote

_GREY, _COLOUR = "resnet18", "dinov2"  # the defaults
_TRANSFORMERS = "transformers:"  # starts the name of a model that that library builds
_HUB_PREFIX = re.compile(r"^(hf[-_]hub:|https://huggingface\.co/)")
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_PATCHED = ("vision_transformer", "eva")  # timm's modules that take
_ANY_SIZE = {"dynamic_img_size": True}  # this argument
BATCH = 16
_EMBEDDING = 3  # raise it when the same weights would give other numbers, so that cached ones aren't used
_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".tar")
_EARLY_TENSOR = re.compile(r"(layer1\.[01]\.)?(conv|bn)[12]\.\w+")
_alone = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """A network, by name and weights. Each process builds it when it is first needed."""

    name: str = _GREY
    sha256: str = weights.SHA256
    file: Path | None = None  # None for the weights that are published under the name
    config: str = ""  # as JSON: what building it takes besides the name and the weights

    @property
    def key(self) -> str:
        return digest(_EMBEDDING, self.name, self.sha256, *filter(None, [self.config]))

    def __call__(self, pictures: Images) -> NDArray[np.float32]:
        """Up to `BATCH` pictures. Batches are filled up, since the last digits can depend on their size."""
        import torch

        with _alone:
            network = _built(self)
        full = np.zeros((BATCH, *pictures.shape[1:]), np.uint8)
        full[: len(pictures)] = pictures
        # Two threads at once on Apple's GPU would abort the process.
        with _alone if best_device().type == "mps" else nullcontext(), torch.inference_mode():
            output = network(full).flatten(1).float().cpu().numpy()[: len(pictures)]
        if not np.isfinite(output).all():
            raise InputError(f"{self.file or self.name} gives values that aren't numbers. Check its weights.")
        return output


def default(colour: bool) -> Encoder:
    return Encoder(_COLOUR, weights.DINOV2_SHA256, config=json.dumps(_ANY_SIZE)) if colour else Encoder()


def choose(given: str) -> Encoder:
    """From `--encoder`: a name of ours, timm's or Hugging Face's, a weights file, or `NAME=FILE`."""
    if given in (_GREY, _COLOUR):
        return default(colour=given == _COLOUR)
    given = _HUB_PREFIX.sub("", given)
    if _is_repository(given):
        return _from_file("", _downloaded(given), given)
    name, _, file = ("", "", given) if _is_file(given) else given.removeprefix("timm/").partition("=")
    if not file:
        return Encoder(name, _sha256(_published(name)), config=_config(None, name))
    path = Path(file).expanduser().absolute()
    return _from_file(name, path / weights.FILE if os.path.isdir(path) else path)  # noqa: PTH112


def _from_file(name: str, path: Path, repository: str = "") -> Encoder:
    sha256, tensors = _sha256(path), _tensor_names(path)
    if not name and (kind := _stated(path).get("model_type")) and "architecture" not in _stated(path):
        if path.name != weights.FILE:
            raise InputError(f"Transformers reads only {weights.FILE}, and not {path}. Rename the file.")
        described = [path.with_name(file) for file in ("config.json", *networks.PROCESSORS)]
        config = json.dumps({file.name: _sha256(file) for file in described if file.is_file()})
        return Encoder(f"{_TRANSFORMERS}{repository or kind}", sha256, path, config)
    name = name or _architecture(path, tensors)
    if name != _GREY:
        _check_name(name)
    elif not _is_resnet18(tensors):
        raise InputError(f"{path} doesn't hold a ResNet-18. Name its timm architecture: --encoder NAME=FILE.")
    return Encoder(name, sha256, path, _own_scale(path) if name == _GREY else _config(path, name))


def _is_repository(text: str) -> bool:
    """Such as facebook/dinov2-small. timm's own go by their names, and what is on disk comes first."""
    path = Path(text)
    ours = text.startswith("timm/") or path.suffix in (".safetensors", *_PICKLES)
    return bool(_REPOSITORY.fullmatch(text)) and not ours and not os.path.exists(path.parent)  # noqa: PTH110


def _downloaded(repository: str) -> Path:
    """Its weights, with the files that describe them beside them."""
    path = weights.fetch(repository)
    weights.fetch(repository, path.parent.name, "config.json")
    if "model_type" in _stated(path):
        for file in networks.PROCESSORS:
            with suppress(InputError):  # few models have both
                weights.fetch(repository, path.parent.name, file)
    return path


def _stated(path: Path) -> dict[str, Any]:
    """The config.json beside a weights file, or nothing."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.with_name("config.json").read_bytes()))
    return {}


def _own_scale(path: Path) -> str:
    """As JSON, the mean and SD that timm's config.json gives a ResNet-18, unless they are ImageNet's."""
    inputs = _stated(path).get("pretrained_cfg", _stated(path))
    mean, sd = tuple(inputs.get("mean", MEAN)), tuple(inputs.get("std", SD))
    return "" if (mean, sd) == (MEAN, SD) else json.dumps({"mean": mean, "sd": sd})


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
    config = _stated(path)
    if _is_resnet18(tensors) and config.get("architecture", _GREY) == _GREY:
        return _GREY
    try:
        return ".".join(filter(None, [config["architecture"], config.get("pretrained_cfg", {}).get("tag")]))
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} doesn't hold a ResNet-18, and has no config.json of timm's beside it. Name its timm "
            f"architecture, as in --encoder resnet50={path.name}."
        ) from None


def _config(path: Path | None, name: str) -> str:
    """timm's arguments: any size for a transformer, and what a config.json of this architecture states."""
    import timm

    arguments: dict[str, Any] = dict(_ANY_SIZE) if timm.models.is_model_in_modules(name, _PATCHED) else {}
    with suppress(KeyError, TypeError):
        if path and (config := _stated(path))["architecture"] == name.partition(".")[0]:
            inputs = config.get("pretrained_cfg", config)
            overlay = {key: inputs[key] for key in ("mean", "std", "input_size") if key in inputs}
            arguments |= {**config.get("model_args", {}), "pretrained_cfg_overlay": overlay}
    return json.dumps(arguments, sort_keys=True) if arguments else ""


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
def _built(encoder: Encoder) -> networks.Network:
    name, config = encoder.name, json.loads(encoder.config or "{}")
    if encoder == Encoder():
        path = weights.resnet18_weights()
    elif (
        _sha256(path := encoder.file or _published(weights.DINOV2 if name == _COLOUR else name))
        != encoder.sha256
    ):
        raise InputError(f"The weights in {path} aren't those that this run began with. Run again.")
    if name.startswith(_TRANSFORMERS):
        return networks.from_transformers(name.removeprefix(_TRANSFORMERS), path.parent)
    try:
        if name == _GREY:
            return networks.resnet18(path, config)
        if name == _COLOUR:
            return networks.from_timm(weights.DINOV2, path, config, with_patches=True)
        return networks.from_timm(name, path, config)
    except (KeyError, RuntimeError, TypeError, ValueError, OSError) as error:
        raise InputError(f"{path} doesn't fit {name} ({brief(error)}). Check --encoder.") from None
