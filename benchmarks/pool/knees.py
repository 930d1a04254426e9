"""Knees with a planted gap: the heads, and a fine-tuned ResNet-18 for each recipe.

The networks are kept cheap: they see the middle of the joint at a low resolution, for a few epochs.
"""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from annoshift.core.arrays import Floats
from annoshift.questions.pool.records import RECIPES
from annoshift.stats.influence import auroc
from benchmarks.pool.trial import World, on_test, trained, trial
from benchmarks.verdicts.real import Folders, embed_knees
from benchmarks.verdicts.store import Record

_SUBJECTS = 250, 750, 500  # of A, of B, and to test on
_CROP, _SIZE = (16, 48, 144, 112), (96, 48)  # of the 160 pixels a side
_EPOCHS, _EPOCHS_ALONE, _BATCH = 3, 8, 32
_RATE, _RATE_OF_TERMS = 1e-3, 0.05


def world(folders: Folders, seed: int) -> World:
    """A calls KL 2 and above positive, and B calls KL 1 and above so."""
    embed_knees(folders)
    with np.load(folders.knee_embeddings) as stored:
        table, grades, subjects = pd.DataFrame(stored["features"]), stored["grades"], stored["subjects"]
    place = np.random.default_rng(seed).permutation(subjects.max() + 1)[subjects]
    part = np.searchsorted(np.cumsum(_SUBJECTS), place, "right")
    named = pd.DataFrame({"knee": table.index, "patient": subjects, "label": (grades >= 2 - (part == 1)) * 1})
    table = pd.concat([named, table.add_prefix("x")], axis=1)
    return World(*(table[part == k] for k in range(3)), {"id": "knee", "group": "patient"})


def heads(folders: Folders, seed: int, run: int) -> Record:
    return trial(world(folders, seed), seed)


def networks(folders: Folders, seed: int, run: int) -> Record:
    """Each is trained with the loss that `pool` shows."""
    from PIL import Image

    from annoshift.study.collection.graded import read_collection

    made, paths = world(folders, seed), read_collection(folders.data / "knees")["path"].to_numpy()

    def images(knees: pd.Series) -> Any:
        return np.array(
            [Image.open(path).convert("L").crop(_CROP).resize(_SIZE) for path in paths[knees.astype(int)]]
        )

    labels, test, chances = made.test["label"].to_numpy(), images(made.test["knee"]), {}
    for name, names in islice(trained(made.pool(seed), "pytorch"), len(RECIPES)):
        epochs = _EPOCHS_ALONE if name == "a_only" else _EPOCHS
        same = name == "aligned" and names["table"]["label_soft"].equals(names["table"]["label"] * 1.0)
        chances[name] = (
            chances["pooled"]
            if same
            else _fine_tuned(images(names["table"]["id"]), names, epochs, test, seed)
        )
    scored = on_test(made, {name: (own - labels) ** 2 for name, own in chances.items()})
    return {name: own | {"auroc": auroc(labels, chances[name])} for name, own in scored.items()}


def _fine_tuned(images: Any, names: dict[str, Any], epochs: int, test: Any, seed: int) -> Floats:
    """Every recipe starts from the same weights."""
    import torch

    from annoshift.inputs.image.resnet import best_device, placed, run, to_input
    from annoshift.inputs.image.weights import read_state, resnet18, resnet18_weights

    torch.manual_seed(seed)
    network, device = resnet18(read_state(resnet18_weights())), best_device()
    network.fc = torch.nn.Linear(network.fc.in_features, 1)
    placed(network, device).train()
    groups = [{"params": network.parameters(), "lr": _RATE}]
    groups += [{"params": [names["terms"]], "lr": _RATE_OF_TERMS}] if "terms" in names else []
    optimiser, steps = torch.optim.Adam(groups, fused=True), len(images) // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [own["lr"] for own in groups], epochs * steps)
    for _ in range(epochs):
        for rows in torch.randperm(len(images)).split(_BATCH)[:steps]:
            batch = to_input(images[rows.numpy()], device)
            optimiser.zero_grad()
            names["loss"](network(batch.flip(3) if torch.rand(1) < 0.5 else batch).cpu(), rows).backward()
            optimiser.step()
            schedule.step()
    return np.asarray(torch.sigmoid(torch.from_numpy(run(network, test)))[:, 0], dtype=float)
