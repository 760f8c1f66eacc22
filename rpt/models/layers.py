"""Layers that several families share."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvNorm(nn.Sequential):
    def __init__(
        self,
        given: int,
        width: int,
        size: int = 3,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        padding = dilation * (size // 2)
        super().__init__(
            nn.Conv2d(given, width, size, stride, padding, dilation, groups, bias=False),
            nn.BatchNorm2d(width),
        )


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, heads: int, bias: Tensor | None = None
) -> Tensor:
    """Multi-head attention on tokens [B, N, C]. `bias` is added to the scores [B, heads, N, M]."""
    q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    mixed = functional.scaled_dot_product_attention(q, k, v, None if bias is None else bias.to(q))
    # The kernels lay their output out differently, so only a copy exports as a reshape.
    return mixed.transpose(1, 2).clone(memory_format=torch.contiguous_format).flatten(2)
