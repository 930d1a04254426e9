"""The embedding of `resnet.trunk`, to float32's rounding, with fewer multiplications: faster on a CPU.

Winograd's algorithm gives 5 rows of a 3×3 convolution from 7 convolutions of one row each, not 15.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, conv2d

from annoshift.inputs.image.resnet import GRID, Images, to_input

_ROWS = 5
_POINTS = (0, 1, -1, 0.5, -0.5, 2)  # and infinity
# The first blocks' tensors are large. For a whole batch, the system would clear their memory anew each time.
_EARLY, _FEW = 3, 4  # so many blocks take so many pictures at a time
_CPU = torch.device("cpu")


def _powers(terms: int) -> Tensor:
    """Evaluates a polynomial at the points."""
    return torch.from_numpy(np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]]))


_INTO = _powers(_ROWS + 2).inverse().T.float().contiguous()
_BACK = _powers(_ROWS).T.float().contiguous()


class _Convolution:
    """3×3, with stride 1 and padding 1, on tensors laid out as (height, images, width, channels)."""

    def __init__(self, kernel: Tensor, bias: Tensor) -> None:
        kernels = torch.einsum("pr,oirc->poic", _powers(3), kernel.double()).float()
        self.kernels = [k[:, :, None].contiguous(memory_format=torch.channels_last) for k in kernels]
        # Every row of the result holds the term of point 1 once, so the bias goes there.
        self.biases = [bias if point == 1 else None for point in (*_POINTS, None)]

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
            lines.copy_(conv2d(lines, kernel, bias, padding=(0, 1)))
        result = torch.empty_like(x) if added is None else added
        for tile, start in enumerate(starts):
            out = result.view(height, -1)[start : start + _ROWS]
            out.addmm_(_BACK[: len(out)], mixed[:, tile], beta=0 if added is None else 1).relu_()
        return result


def trunk(state: Mapping[str, Tensor]) -> Callable[[Images], Tensor]:
    """Grey pictures to their embeddings."""

    def layer(convolution: str, norm: str) -> tuple[Tensor, Tensor]:
        """A convolution's kernel and bias, with its batch norm folded in."""
        scale = state[f"{norm}.weight"] * torch.rsqrt(state[f"{norm}.running_var"] + 1e-5)
        kernel = state[f"{convolution}.weight"] * scale[:, None, None, None]
        bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
        return kernel.contiguous(memory_format=torch.channels_last), bias

    def block(name: str) -> Callable[[Tensor], Tensor]:
        opening = layer(f"{name}.conv1", f"{name}.bn1")
        second = _Convolution(*layer(f"{name}.conv2", f"{name}.bn2"))
        if f"{name}.downsample.0.weight" not in state:
            first = _Convolution(*opening)
            return lambda x: second(first(x), x)
        shortcut = layer(f"{name}.downsample.0", f"{name}.downsample.1")

        def halving(x: Tensor) -> Tensor:
            x = _by_images(x)
            return second(_by_rows(conv2d(x, *opening, 2, 1).relu_()), _by_rows(conv2d(x, *shortcut, 2)))

        return halving

    blocks = [block(f"layer{stage}.{number}") for stage in (1, 2, 3) for number in (0, 1)]
    # The three colours are all one grey, so the first layer needs only that, and what a black picture gives.
    kernel, bias = layer("conv1", "bn1")
    black, white = to_input(np.array([[[0]], [[255]]], np.uint8), _CPU)
    for_grey = (kernel * (white - black) / 255).sum(1, keepdim=True).to(memory_format=torch.channels_last)

    def early(greys: Tensor, of_black: Tensor) -> Tensor:
        stems = [_pooled(conv2d(grey, for_grey, None, 2, 3).add_(of_black)) for grey in greys.split(1)]
        x = torch.stack(stems, dim=1).relu_()
        for step in blocks[:_EARLY]:
            x = step(x)
        return x

    def embed(pictures: Images) -> Tensor:
        of_black = conv2d(to_input(np.zeros_like(pictures[:1]), _CPU), kernel, bias, 2, 3)
        greys = torch.from_numpy(pictures).float()[..., None].permute(0, 3, 1, 2)
        x = torch.cat([early(few, of_black) for few in greys.split(_FEW)], dim=1)
        for step in blocks[_EARLY:]:
            x = step(x)
        return adaptive_avg_pool2d(_by_images(x), GRID).flatten(1)

    return embed


def _pooled(x: Tensor) -> Tensor:
    """One image's `max_pool2d(x, 3, 2, 1)` as (height, width, channels). Quicker, and overwrites `x`."""
    x = x[0].permute(1, 2, 0)
    for _ in ("rows", "columns"):
        x, between = x[::2], x[1::2]
        x[: len(between)].clamp_(min=between)
        x[1:].clamp_(min=between[: len(x) - 1])
        x = x.transpose(0, 1)
    return x


def _by_rows(x: Tensor) -> Tensor:
    return x.permute(2, 0, 3, 1).contiguous()


def _by_images(x: Tensor) -> Tensor:
    return x.permute(1, 3, 0, 2).contiguous(memory_format=torch.channels_last)
