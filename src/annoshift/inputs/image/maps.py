"""What a frozen ImageNet ResNet-18 sees at each place in a picture."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annoshift.inputs.image import weights
from annoshift.inputs.image.resnet import Images, best_device, fused, placed, to_input

SIDE = 128  # pixels across, to which the pictures are resized
CELLS = 16  # across a map


def feature_maps(pictures: Images, weights_file: Path | None = None) -> NDArray[np.float32]:
    """Of square pictures: (pictures, CELLS, CELLS, features), from the network's first three stages."""
    import torch
    from torch.nn.functional import interpolate

    net, stages = _network(weights_file), []
    with torch.inference_mode():
        x = interpolate(to_input(pictures, best_device()).cpu(), SIDE, mode="bicubic").to(best_device())
        x = net.conv1(x).relu()
        x = net.maxpool(x)
        for stage in (net.layer1, net.layer2, net.layer3):
            x = stage(x)
            stages.append(interpolate(x.cpu(), CELLS, mode="bilinear", antialias=True))
        return torch.cat(stages, dim=1).permute(0, 2, 3, 1).numpy()


@lru_cache(maxsize=1)
def _network(weights_file: Path | None) -> Any:
    state = weights.read_state(weights_file or weights.resnet18_weights())
    return placed(fused(weights.resnet18(state, top=False)).float(), best_device())
