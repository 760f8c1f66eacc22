"""DBNet's feature pyramid and head (Liao et al. 2020), on which both papers build."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rpt.models.body import Body
from rpt.models.layers import ConvNorm


class Standardise(nn.Module):
    mean: Tensor
    gain: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(deviation).view(1, 3, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) * self.gain


class Pyramid(nn.Module):
    """Features at strides 4, 8, 16 and 32 in; all of them at stride 4, side by side, out."""

    def __init__(self, widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(ConvNorm(given, width, 1) for given in widths)
        self.outputs = nn.ModuleList(
            nn.Conv2d(width, width // 4, 3, padding=1, bias=False) for _ in widths
        )

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        levels, above = [], None
        for level in (3, 2, 1, 0):
            x = self.laterals[level](features[level])
            above = x if above is None else x + functional.interpolate(above, scale_factor=2.0)
            x = self.outputs[level](above)
            levels.append(functional.interpolate(x, scale_factor=2.0**level) if level else x)
        return torch.cat(levels, 1)


def _branch(given: int, bias: float) -> nn.Sequential:
    width = max(given // 4, 16)
    last = nn.ConvTranspose2d(width, 1, 2, 2)
    assert last.bias is not None
    nn.init.constant_(last.bias, bias)
    nn.init.normal_(last.weight, std=0.05)
    return nn.Sequential(
        ConvNorm(given, width),
        nn.ReLU(True),
        nn.ConvTranspose2d(width, width, 2, 2, bias=False),
        nn.BatchNorm2d(width),
        nn.ReLU(True),
        last,
    )


class DbBody(Body):
    """Draws ``probability`` [B, 1, H, W], and in training ``threshold`` too."""

    def __init__(self, widths: Sequence[int], neck_width: int) -> None:
        super().__init__()
        self.neck: nn.Module = Pyramid(widths, neck_width)
        self.probability = _branch(neck_width, -1.0)
        self.threshold = _branch(neck_width, 0.0)

    def maps(self, features: Sequence[Tensor]) -> dict[str, Tensor]:
        x = self.neck(features)
        maps = {"probability": self.probability(x)}
        return maps | {"threshold": self.threshold(x)} if self.training else maps

    def fold(self) -> list[str]:
        del self.threshold
        return []
