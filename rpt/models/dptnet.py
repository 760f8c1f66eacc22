"""DPTNet (Lin et al. 2022): window attention beside convolution, in every block.

Its linear layers are 1 x 1 convolutions, so features stay [B, C, H, W] throughout.
"""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from rpt.architectures import DptNetConfig
from rpt.models.db import DbBody
from rpt.models.layers import ConvNorm, attend

WINDOW = 4
# Attention over the whole of a stride-4 map would have tens of thousands of tokens.
DECODER_WINDOW, DECODER_HEADS = 8, 4


class ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class WindowAttention(nn.Module):
    """Self-attention inside square windows, with a learned bias for each relative place."""

    places: Tensor

    def __init__(self, width: int, heads: int, window: int) -> None:
        super().__init__()
        self.heads, self.window = heads, window
        self.project = nn.Conv2d(width, 3 * width, 1)
        span, cells = 2 * window - 1, torch.arange(window**2)
        self.place_bias = nn.Parameter(torch.zeros(heads, span**2))
        codes = cells // window * span + cells % window
        self.register_buffer("places", codes[:, None] - codes + span**2 // 2, persistent=False)

    def forward(self, x: Tensor, value_gate: Tensor | None = None) -> Tensor:
        batch, width, height, across = x.shape
        size = self.window
        rows, columns = (height + size - 1) // size, (across + size - 1) // size
        x = functional.pad(x, (0, columns * size - across, 0, rows * size - height))
        tokens = self.project(x).permute(0, 2, 3, 1)
        tokens = tokens.reshape(batch, rows, size, columns, size, 3 * width).transpose(2, 3)
        queries, keys, values = tokens.reshape(-1, size * size, 3 * width).chunk(3, 2)
        mixed = attend(queries, keys, values, self.heads, self.place_bias[None, :, self.places])
        mixed = mixed.reshape(batch, rows, columns, size, size, width).transpose(2, 3)
        mixed = mixed.reshape(batch, rows * size, columns * size, width).permute(0, 3, 1, 2)
        mixed = mixed[:, :, :height, :across]
        # Attention is linear in its values, so a gate on their channels may come last.
        return mixed if value_gate is None else mixed * value_gate


class SecondConvolution(nn.Module):
    """Takes attention's place when TEB is off: the paper's two parallel convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolve = nn.Sequential(ConvNorm(width, width), nn.GELU())

    def forward(self, x: Tensor, value_gate: Tensor | None = None) -> Tensor:
        return self.convolve(x if value_gate is None else x * value_gate)


class DualPathBlock(nn.Module):
    """Equations 1 and 2. Each path ends half as wide as the block."""

    def __init__(self, width: int, config: DptNetConfig) -> None:
        super().__init__()
        half = width // 2
        self.connected = config.connection
        self.norm = ChannelNorm(width)
        self.local = nn.Sequential(
            ConvNorm(width, width, 1), ConvNorm(width, width, groups=width), nn.GELU()
        )
        self.local_out = ConvNorm(width, half, 1)
        self.wide_in = nn.Conv2d(width, half, 1)
        heads = 2 * width // config.width
        self.wide = (
            WindowAttention(half, heads, WINDOW) if config.transformer else SecondConvolution(half)
        )
        self.wide_norm = ChannelNorm(half)
        if config.connection:
            # The paper's BatchNorm would see one value a channel here, and fail at batch 1.
            narrow = max(width // 8, 4)
            self.channel_gate = nn.Sequential(
                nn.Conv2d(width, narrow, 1),
                ChannelNorm(narrow),
                nn.GELU(),
                nn.Conv2d(narrow, half, 1),
                nn.Sigmoid(),
            )
            narrow = width // 16
            self.spatial_gate = nn.Sequential(
                ConvNorm(half, narrow, 1), nn.GELU(), nn.Conv2d(narrow, 1, 1), nn.Sigmoid()
            )
        self.join = nn.Conv2d(width, width, 1)
        self.feed_forward = nn.Sequential(
            ChannelNorm(width),
            nn.Conv2d(width, 4 * width, 1),
            nn.GELU(),
            nn.Conv2d(4 * width, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        local = self.local(normed)
        gate = self.channel_gate(local.mean((2, 3), keepdim=True)) if self.connected else None
        wide = self.wide(self.wide_in(normed), gate)
        local = self.local_out(local)
        if self.connected:
            local = local * self.spatial_gate(wide)
        x = x + self.join(torch.cat([self.wide_norm(wide), local], 1))
        return x + self.feed_forward(x)


class AttentionDecoder(nn.Module):
    """Equations 3 and 4, on the pyramid's concatenated levels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.compress = nn.Sequential(ConvNorm(width, width), nn.ReLU(True))
        self.attention = WindowAttention(width, DECODER_HEADS, DECODER_WINDOW)

    def forward(self, x: Tensor) -> Tensor:
        x = self.compress(x)
        return x + self.attention(x)


class DptNet(DbBody):
    def __init__(self, config: DptNetConfig) -> None:
        widths = [config.width * 2**level for level in range(4)]
        super().__init__(widths, config.neck_width)
        self.neck = nn.Sequential(self.neck, AttentionDecoder(config.neck_width))
        self.stem = nn.Sequential(ConvNorm(3, config.width // 2, stride=2), nn.GELU())
        self.stages = nn.ModuleList(
            nn.Sequential(
                ConvNorm(given, width, stride=2),
                *(DualPathBlock(width, config) for _ in range(depth)),
            )
            for (given, width), depth in zip(
                pairwise([config.width // 2, *widths]), config.depths, strict=True
            )
        )

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        x = self.stem(x)
        return self.maps([x := stage(x) for stage in self.stages])
