"""Fine-tune all of ResNet-18 on a binary label, with early stopping, and resume after a kill."""

from __future__ import annotations

import hashlib
import json
import logging
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from annoshift.core.arrays import Floats, Ints
from annoshift.inputs.image.resnet import Images, best_device, check_images, fused, placed, run, to_input
from annoshift.inputs.image.weights import at_usual_scale, read_state, resnet18
from annoshift.stats.influence import auroc
from annoshift.util.errors import InputError
from annoshift.util.files import atomic

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_FORMAT = 1  # of a checkpoint. It is part of the file's key, so another version's file is never misread
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train. The thesis states the first five; it leaves the rest open."""

    learning_rate: float = 1e-4
    weight_decay: float = 1e-4
    max_epochs: int = 30
    patience: int = 7  # stop after this many epochs without a new best
    min_gain: float = 1e-4  # of validation AUROC, for an epoch to be the new best
    batch_size: int = 16
    balanced: bool = False  # weigh the two classes equally in the loss
    mirror: bool = True  # flip a random half of each batch left to right
    seed: int = 0


@dataclass(frozen=True)
class Epoch:
    """One pass over the training images."""

    number: int  # from 1
    train_loss: float
    val_loss: float
    val_auroc: float


@dataclass(frozen=True, eq=False)
class Tuned:
    """The network at its best epoch, and how training went."""

    state: dict[str, Tensor] = field(repr=False)
    history: tuple[Epoch, ...]
    best: Epoch
    checkpoint: Path


def fine_tune(
    train: tuple[Images, ArrayLike],
    val: tuple[Images, ArrayLike],
    *,
    weights: Path,
    checkpoints: Path,
    recipe: Recipe,
    on_epoch: Callable[[Epoch], object] | None = None,
) -> Tuned:
    """Train on (images, 0/1 labels), from the last checkpoint of the same data, weights and recipe.

    `on_epoch` is called for every epoch, those restored from the checkpoint included, once that epoch is
    safely stored. An exception from it ends the training. On one CPU with one thread count, a resumed fit
    equals an unbroken one bit for bit. Raising `max_epochs` continues a fit.
    """
    training, validation = _checked(*train, "training"), _checked(*val, "validation")
    path = checkpoints / f"{_key(training, validation, weights, recipe)}.safetensors"
    fit = _Fit(weights, recipe)
    fit.restore(path)
    report = on_epoch or (lambda epoch: None)
    for epoch in fit.history:
        report(epoch)
    while len(fit.history) < recipe.max_epochs and not fit.stalled():
        fit.advance(training, validation)
        fit.save(path)
        report(fit.history[-1])
    return Tuned(fit.best_state, tuple(fit.history), fit.best(), path)


def predict(state: Mapping[str, Tensor], images: Images) -> Floats:
    """P(positive) for each image."""
    logits = run(fused(resnet18(state)), images).astype(float)
    return expit(logits[:, 1] - logits[:, 0])


def _mixed_precision(device: torch.device) -> torch.autocast:
    """float16 on a GPU. On a CPU, bfloat16 only with instructions for it: it is then twice as fast."""
    import torch

    if device.type == "cuda":
        return torch.autocast("cuda", torch.float16)
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.autocast("cpu", torch.bfloat16, enabled=native)


def _checked(images: Images, labels: ArrayLike, split: str) -> tuple[Images, Ints]:
    check_images(images)
    y = np.asarray(labels)
    if y.shape != (len(images),):
        raise InputError(f"There are {len(images)} {split} images and {y.size} labels. Give one label each.")
    if (found := set(np.unique(y).tolist())) != {0, 1}:
        raise InputError(f"The {split} labels are {sorted(found)}. Fine-tuning needs both 0 and 1, only.")
    return images, y.astype(np.intp)


def _key(train: tuple[Images, Ints], val: tuple[Images, Ints], weights: Path, recipe: Recipe) -> str:
    """Names all that decides an epoch's result, so that no other fit's checkpoint is resumed."""
    settings = {name: float(value) for name, value in asdict(recipe).items() if name != "max_epochs"}
    digest = hashlib.sha256(json.dumps([_FORMAT, settings, train[0].shape, val[0].shape]).encode())
    digest.update(weights.read_bytes())
    for images, y in (train, val):
        digest.update(np.ascontiguousarray(images).data)
        digest.update(y.astype(np.uint8).data)
    return digest.hexdigest()[:24]


class _Fit:
    """All that changes from epoch to epoch. Random draws depend only on the seed and the epoch's number."""

    def __init__(self, weights: Path, recipe: Recipe) -> None:
        state = at_usual_scale(read_state(weights))
        import torch

        self.recipe, self.device = recipe, best_device()
        inputs = state["fc.weight"].shape[1]
        head = np.random.default_rng([recipe.seed, 0]).uniform(-1, 1, (2, inputs)) / math.sqrt(inputs)
        state |= {"fc.weight": torch.from_numpy(head).float(), "fc.bias": torch.zeros(2)}
        self.network = placed(resnet18(state), self.device)
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), lr=recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        self.scaler = torch.amp.GradScaler(enabled=self.device.type == "cuda")
        self.history: list[Epoch] = []
        self.best_state: dict[str, Tensor] = {}

    def best(self) -> Epoch:
        best = self.history[0]
        for epoch in self.history:
            if epoch.val_auroc > best.val_auroc + self.recipe.min_gain:
                best = epoch
        return best

    def stalled(self) -> bool:
        return bool(self.history) and len(self.history) - self.best().number >= self.recipe.patience

    def advance(self, train: tuple[Images, Ints], val: tuple[Images, Ints]) -> None:
        """Train for one epoch, and validate."""
        number = len(self.history) + 1
        loss = self._train(*train, np.random.default_rng([self.recipe.seed, number]))
        state = _stored(self.network.state_dict())
        with _mixed_precision(self.device):
            p = predict(state, val[0])
        if not np.isfinite(p).all():
            raise InputError(
                f"Fine-tuning diverged in epoch {number}. "
                f"Lower its learning_rate, which is {self.recipe.learning_rate:g}."
            )
        val_loss = -np.log(np.where(val[1], p, 1 - p).clip(np.finfo(float).eps)).mean()
        self.history.append(Epoch(number, loss, float(val_loss), auroc(val[1], p)))
        if self.best().number == number:
            self.best_state = state

    def _train(self, images: Images, y: Ints, rng: np.random.Generator) -> float:
        import torch

        weight = len(y) / (2 * np.bincount(y)) if self.recipe.balanced else np.ones(2)
        class_weight = torch.tensor(weight, dtype=torch.float32, device=self.device)
        self.network.train()
        total = torch.zeros((), device=self.device)
        # Batches of nearly equal size: a last batch of one image would upset batch norm.
        for rows in np.array_split(rng.permutation(len(y)), max(1, len(y) // self.recipe.batch_size)):
            batch = images[rows]
            if self.recipe.mirror:
                flip = rng.random(len(rows)) < 0.5
                batch[flip] = batch[flip, :, ::-1]
            target = torch.from_numpy(y[rows]).to(self.device)
            with _mixed_precision(self.device):
                logits = self.network(to_input(batch, self.device))
                losses = torch.nn.functional.cross_entropy(logits, target, class_weight, reduction="none")
            self.optimiser.zero_grad()
            self.scaler.scale(losses.mean()).backward()
            self.scaler.step(self.optimiser)
            self.scaler.update()
            total += losses.detach().sum()
        return float(total) / len(y)

    def save(self, path: Path) -> None:
        """One file, so that a kill can't leave parts of two epochs."""
        from safetensors.torch import save

        parts = {"best": self.best_state, "last": _stored(self.network.state_dict())}
        for name, parameter in self.network.named_parameters():
            parts[f"adamw:{name}"] = _stored(self.optimiser.state[parameter])
        tensors = {f"{part}/{name}": value for part, held in parts.items() for name, value in held.items()}
        history = [asdict(epoch) for epoch in self.history]
        notes = {"format": _FORMAT, "history": history, "scaler": self.scaler.state_dict()}
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors, {"annoshift": json.dumps(notes), "crc": _crc(notes, tensors)}))

    def restore(self, path: Path) -> None:
        """Take up the checkpoint, if there is one that doesn't lie past `max_epochs`."""
        import torch

        notes, parts = _read_checkpoint(path)
        if not notes or len(notes["history"]) > self.recipe.max_epochs:
            return
        self.history = [Epoch(**epoch) for epoch in notes["history"]]
        self.best_state = parts["best"]
        self.network.load_state_dict(parts["last"])
        for name, parameter in self.network.named_parameters():
            # The fused step pairs elements by their place in memory, so moments take the parameter's layout.
            self.optimiser.state[parameter] = {
                key: value.to(self.device) if key == "step" else torch.empty_like(parameter).copy_(value)
                for key, value in parts[f"adamw:{name}"].items()
            }
        if notes["scaler"]:
            self.scaler.load_state_dict(notes["scaler"])


def _stored(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies in the one layout that safetensors takes."""
    import torch

    plain = torch.contiguous_format
    return {name: own.detach().to("cpu", copy=True, memory_format=plain) for name, own in tensors.items()}


def _crc(notes: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    crc = zlib.crc32(json.dumps([notes, sorted(tensors)]).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].numpy().reshape(-1).data, crc)
    return str(crc)


def _read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Tensor]]]:
    """Its notes, and its tensors by part. Both are empty unless the file is whole."""
    from safetensors import SafetensorError, safe_open

    parts: dict[str, dict[str, Tensor]] = {}
    if not path.exists():
        return {}, parts
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (no mapping)
        notes = json.loads(metadata["annoshift"])
        whole = "crc" not in metadata or metadata["crc"] == _crc(notes, tensors)  # the first files had none
    except (SafetensorError, KeyError, TypeError, ValueError):
        whole = False
    if not whole:
        log.warning("The checkpoint %s is damaged, so this fit starts again.", path)
        return {}, parts
    for key, tensor in tensors.items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = tensor
    return notes, parts
