"""The embedding of `images.trunk`, to float32's rounding, with fewer multiplications: faster on a CPU.

Winograd's algorithm gives 5 rows of a 3×3 convolution from 7 convolutions of one row each, not 15.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from annoshift.features.images import GRID, Images, fused, placed, to_input
from annoshift.features.weights import resnet18

_ROWS = 5
_POINTS = (0, 1, -1, 0.5, -0.5, 2)  # and infinity
_CPU = torch.device("cpu")


def _powers(terms: int) -> Tensor:
    """Evaluates a polynomial at the points."""
    return torch.from_numpy(np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]]))


_INTO = _powers(_ROWS + 2).inverse().T.float().contiguous()
_BACK = _powers(_ROWS).T.float().contiguous()


class _Convolution:
    """3×3, with stride 1 and padding 1, on tensors laid out as (height, images, width, channels)."""

    def __init__(self, plain: nn.Conv2d) -> None:
        kernels = torch.einsum("pr,oirc->poic", _powers(3), plain.weight.detach().double()).float()
        self.kernels = [k[:, :, None].contiguous(memory_format=torch.channels_last) for k in kernels]
        # Every row of the result holds the term of point 1 once, so the bias goes there.
        self.biases = [plain.bias if point == 1 else None for point in (*_POINTS, None)]

    def __call__(self, x: Tensor, added: Tensor | None = None) -> Tensor:
        """Followed by adding `added`, which is overwritten, and by ReLU."""
        height, _, width, channels = x.shape
        rows, starts = x.view(height, -1), range(0, height, _ROWS)
        mixed = rows.new_empty(len(_INTO), len(starts), rows.shape[1])
        for tile, start in enumerate(starts):
            low, high = max(start - 1, 0), min(start + _ROWS + 1, height)
            torch.mm(_INTO[:, low - start + 1 : high - start + 1], rows[low:high], out=mixed[:, tile])
        for part, kernel, bias in zip(mixed, self.kernels, self.biases, strict=True):
            lines = part.view(-1, 1, width, channels).permute(0, 3, 1, 2)
            lines.copy_(functional.conv2d(lines, kernel, bias, padding=(0, 1)))
        result = torch.empty_like(x) if added is None else added
        for tile, start in enumerate(starts):
            out = result.view(height, -1)[start : start + _ROWS]
            out.addmm_(_BACK[: len(out)], mixed[:, tile], beta=0 if added is None else 1).relu_()
        return result


def trunk(state: Mapping[str, Tensor]) -> Callable[[Images], Tensor]:
    """Grey pictures to their embeddings."""
    net = fused(resnet18(state, top=False))
    placed(net, _CPU).requires_grad_(False)
    blocks = [
        (block, None if block.downsample else _Convolution(block.conv1), _Convolution(block.conv2))
        for block in (*net.layer1, *net.layer2, *net.layer3)
    ]
    # The three colours are all one grey, so the first layer needs only that, and what a black picture gives.
    black, white = to_input(np.array([[[0]], [[255]]], np.uint8), _CPU)
    grey_kernel = (net.conv1.weight * (white - black) / 255).sum(1, keepdim=True)
    grey_kernel = grey_kernel.to(memory_format=torch.channels_last)
    of_black: dict[tuple[int, ...], Tensor] = {}

    def embed(pictures: Images) -> Tensor:
        if (shape := pictures.shape[1:]) not in of_black:
            of_black[shape] = net.conv1(to_input(np.zeros_like(pictures[:1]), _CPU))
        stems = (
            functional.conv2d(grey.float()[None, ..., None].permute(0, 3, 1, 2), grey_kernel, None, 2, 3)
            for grey in torch.from_numpy(pictures)
        )
        x = _by_rows(torch.cat([net.maxpool(stem.add_(of_black[shape])) for stem in stems]).relu_())
        for block, first, second in blocks:
            if first:
                x = second(first(x), x)
            else:
                usual = _by_images(x)
                x = second(_by_rows(block.conv1(usual).relu_()), _by_rows(block.downsample(usual)))
        return functional.adaptive_avg_pool2d(_by_images(x), GRID).flatten(1)

    return embed


def _by_rows(x: Tensor) -> Tensor:
    return x.permute(2, 0, 3, 1).contiguous()


def _by_images(x: Tensor) -> Tensor:
    return x.permute(1, 3, 0, 2).contiguous(memory_format=torch.channels_last)
