"""RPT's five transformer decoders, and the masks that keep each region to itself."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from rpt.architectures import RptConfig
from rpt.models.layers import attend

_SHUT = -1e4  # added to a score, it leaves no weight; and it fits in fp16


def membership(height: int, width: int, grid: int, like: Tensor) -> Tensor:
    """Equations 7, 11 and 18 as a matrix [k * k, height * width]: 1 where a cell is in a region.

    Where k does not divide a side, regions differ by one cell. A side under k empties some.
    """
    rows, columns = (torch.arange(n, device=like.device) * grid // n for n in (height, width))
    regions = (rows[:, None] * grid + columns).flatten()
    return (torch.arange(grid * grid, device=like.device)[:, None] == regions).to(like.dtype)


class _Attention(nn.Module):
    def __init__(self, config: RptConfig) -> None:
        super().__init__()
        width, self.heads = config.decoder_width, config.decoder_heads
        self.norm = nn.LayerNorm(width)
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = nn.Linear(width, width, bias=False), nn.Linear(width, width)

    def forward(self, x: Tensor, memory: Tensor | None, allowed: Tensor | None) -> Tensor:
        """Without a `memory`, this is self-attention. `allowed` is [queries, keys]."""
        x = self.norm(x)
        memory = x if memory is None else memory
        bias = None if allowed is None else ((1 - allowed) * _SHUT)[None, None]
        mixed = attend(self.query(x), self.key(memory), self.value(memory), self.heads, bias)
        if allowed is not None:  # a query with no key at all hears nothing
            mixed = mixed * allowed.amax(1, keepdim=True)
        return self.out(mixed)


def _entry(given: int, width: int) -> nn.Module:
    # A norm over one channel would erase it.
    norm = nn.LayerNorm(given) if given > 1 else nn.Identity()
    return nn.Sequential(norm, nn.Linear(given, width), nn.LayerNorm(width))


class _Decoder(nn.Module):
    """Queries and keys are projected to the decoder's width, and the result back again."""

    def __init__(self, query_width: int, key_width: int, config: RptConfig) -> None:
        super().__init__()
        width = config.decoder_width
        self.queries, self.keys = _entry(query_width, width), _entry(key_width, width)
        self.attention = nn.ModuleList(_Attention(config) for _ in range(config.decoder_layers))
        self.feed_forward = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.GELU(),
                nn.Linear(4 * width, width),
            )
            for _ in range(config.decoder_layers)
        )
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, query_width))


class _Interaction(_Decoder):
    def __init__(self, query_width: int, key_width: int, config: RptConfig) -> None:
        super().__init__(query_width, key_width, config)
        # l1 to l4 start small, so that training starts from CLIP's own features.
        self.gain = nn.Parameter(torch.tensor(0.01))


class CharacterDecoder(_Interaction):
    """Equations 16 and 20: each character reads its own region's cells.

    It is alone in its sequence, so self-attention would have nothing to mix.
    """

    def forward(self, characters: Tensor, cells: Tensor, member: Tensor) -> Tensor:
        x, memory = self.queries(characters).expand(cells.shape[0], -1, -1), self.keys(cells)
        for attention, feed_forward in zip(self.attention, self.feed_forward, strict=True):
            x = x + attention(x, memory, member)
            x = x + feed_forward(x)
        return characters + self.gain * self.out(x)


class CellDecoder(_Interaction):
    """Equations 17 and 21: a region's cells read each other, and their one character.

    With one key the softmax is 1, so cross-attention is a message that no cell can change.
    """

    def __init__(self, query_width: int, key_width: int, config: RptConfig) -> None:
        super().__init__(query_width, key_width, config)
        self.values = nn.Linear(config.decoder_width, config.decoder_width * config.decoder_layers)

    def messages(self, characters: Tensor) -> Tensor:
        """[B, k * k, layers * width]"""
        return self.values(self.keys(characters))

    def forward(self, cells: Tensor, messages: Tensor, member: Tensor) -> Tensor:
        x, neighbours = self.queries(cells), member.T @ member
        heard = (member.T @ messages).chunk(len(self.attention), 2)
        for attention, message, feed_forward in zip(
            self.attention, heard, self.feed_forward, strict=True
        ):
            x = x + attention(x, None, neighbours) + message
            x = x + feed_forward(x)
        return cells + self.gain * self.out(x)


class FusionDecoder(_Decoder):
    """Equation 26: the global scores [B, cells, 1] read the region scores."""

    def __init__(self, config: RptConfig) -> None:
        super().__init__(1, 1, config)
        self.across = nn.ModuleList(_Attention(config) for _ in range(config.decoder_layers))

    def forward(self, global_scores: Tensor, region_scores: Tensor) -> Tensor:
        x, memory = self.queries(global_scores), self.keys(region_scores)
        for among, across, feed_forward in zip(
            self.attention, self.across, self.feed_forward, strict=True
        ):
            x = x + among(x, None, None)
            x = x + across(x, memory, None)
            x = x + feed_forward(x)
        return self.out(x)
