"""`edge`, the small network that ships in the package.

It has only plain convolutions, which CPUs, int8 and TensorRT all run best. Most of its
depth is at strides 16 and 32, where a layer is cheap.
"""

from __future__ import annotations

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from rpt.architectures import EdgeConfig
from rpt.models.body import Body
from rpt.models.layers import ConvNorm

STEM_WIDTH = 16
# The three maps' numbers of channels. The first is shuffled to twice the size.
HEADS = (4, 1, 1)


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.conv = ConvNorm(width, width, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.conv(x) + x, inplace=True)

    def folded(self) -> nn.Module:
        """The same in one convolution, whose centre taps pass the input on."""
        conv = fuse_conv_bn_eval(*self.conv)
        conv.weight.data[:, :, 1, 1].diagonal().add_(1)
        return nn.Sequential(conv, nn.ReLU(True))


class Merge(nn.Module):
    """One step down the feature pyramid: the coarser features join the finer ones."""

    def __init__(self, coarse: int, fine: int, width: int, mix: bool) -> None:
        super().__init__()
        self.coarse = ConvNorm(coarse, width, 1)
        self.fine = ConvNorm(fine, width, 1)
        self.mix = nn.Sequential(ConvNorm(width, width), nn.ReLU(True)) if mix else nn.Identity()

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        return self.mix(functional.relu(self.fine(fine) + enlarged, inplace=True))


class Edge(Body):
    """Draws three maps.

    - ``probability`` [B, 1, H/2, W/2]: the logit of lying in a word's shrunk region.
    - ``log_distance`` [B, 1, H/4, W/4]: the log of how far that word was shrunk, in
      pixels of the probability map.
    - ``fine_print`` [B, 1, H/4, W/4]: the logit of text that is too small at this scale.
    """

    def __init__(self, config: EdgeConfig) -> None:
        super().__init__()
        widths, necks = config.widths, config.neck_widths
        self.stem = nn.Sequential(ConvNorm(3, STEM_WIDTH, stride=2), nn.ReLU(True))
        self.stages = nn.ModuleList(
            nn.Sequential(
                ConvNorm(given, width, stride=2),
                nn.ReLU(True),
                *(Residual(width, 2 if level >= 2 and i % 2 else 1) for i in range(depth)),
            )
            for level, ((given, width), depth) in enumerate(
                zip(pairwise((STEM_WIDTH, *widths)), config.depths, strict=True)
            )
        )
        coarser = (*necks[1:], widths[-1])
        self.merges = nn.ModuleList(
            Merge(coarser[level], widths[level], necks[level], mix=level < 2) for level in (2, 1, 0)
        )
        self.head = nn.Conv2d(necks[0], sum(HEADS), 1)
        assert self.head.bias is not None
        # Text is rare, so both probabilities start low.
        self.head.bias.data = self.head.bias.new_tensor([-3.0, -3.0, -3.0, -3.0, 1.0, -3.0])

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        x = self.stem(x)
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        for merge, fine in zip(self.merges, features[-2::-1], strict=True):
            x = merge(x, fine)
        # The extra axis makes OpenVINO lay the channels out as planes, which it splits far faster.
        maps = self.head(x).unsqueeze(2).split(HEADS, 1)
        regions, log_distance, fine_print = (each.squeeze(2) for each in maps)
        return {
            "probability": functional.pixel_shuffle(regions, 2),
            "log_distance": log_distance,
            "fine_print": fine_print,
        }

    def fold(self) -> list[str]:
        for stage in self.stages:
            for name, block in stage.named_children():
                if isinstance(block, Residual):
                    setattr(stage, name, block.folded())
        return super().fold()
