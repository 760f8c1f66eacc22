"""What every model looks like from outside: uint8 pixels in, named maps out."""

from __future__ import annotations

from torch import Tensor, nn

from rpt.config import Config
from rpt.models.edge import Edge


class Network(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.body = Edge(config.network)

    def raw(self, pixels: Tensor) -> dict[str, Tensor]:
        """RGB pixels [B, H, W, 3] to maps [B, 1, h, w], with probabilities as logits."""
        # TensorRT cannot transpose uint8, so the cast comes first. Scaling without a shift
        # lets an int8 graph take the bytes as they are.
        dtype = next(self.parameters()).dtype
        return self.body(pixels.to(dtype).mul_(1 / 255).permute(0, 3, 1, 2))

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """The maps as the runtime reads them."""
        return {
            name: (value if name == "log_distance" else value.sigmoid()).float()
            for name, value in self.raw(pixels).items()
        }
