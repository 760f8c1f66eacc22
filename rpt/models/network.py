"""What every model looks like from outside: uint8 pixels in, named maps out."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from rpt.architectures import DbConfig, DptNetConfig, EdgeConfig
from rpt.config import Config
from rpt.models.body import Body
from rpt.models.dptnet import DptNet
from rpt.models.edge import Edge
from rpt_runtime.errors import RptError


def _build(config: Config, download: bool) -> Body:
    shape = config.network
    if isinstance(shape, EdgeConfig):
        return Edge(shape)
    if isinstance(shape, DptNetConfig):
        return DptNet(shape)
    if not (find_spec("open_clip") and find_spec("timm")):
        raise RptError(f"{config.model} needs more; in the checkout, run: pip install '.[papers]'")
    # These take seconds to import.
    if isinstance(shape, DbConfig):
        from rpt.models.resnet import ResNetDb

        return ResNetDb(shape, download)
    from rpt.models.region_prompt import Rpt

    return Rpt(shape)


class Network(nn.Module):
    def __init__(self, config: Config, download: bool = True) -> None:
        """Without `download`, pretrained weights that a checkpoint will replace are not fetched."""
        super().__init__()
        self.body = _build(config, download)
        self.folded_encoders: list[str] = []
        self._frozen = self.body.pretrained_parts() if config.train.backbone_rate == 0 else []
        for part in self._frozen:
            part.requires_grad_(False)
        # The checksums of the tensors that are, and will stay, as the hub supplied them.
        self.from_hub: dict[str, int] = {}
        self._hub_names: set[str] = set()
        for prefix, part in self.named_modules():
            if part in self.body.hub_parts():
                state = part.state_dict(prefix=f"{prefix}.")
                self._hub_names |= state.keys()
                if not any(each.requires_grad for each in part.parameters()):
                    self.from_hub |= {
                        name: zlib.crc32(x.numpy().tobytes()) for name, x in state.items()
                    }
        self.train()

    def raw(self, pixels: Tensor) -> dict[str, Tensor]:
        """RGB pixels [B, H, W, 3] to maps [B, 1, h, w], with probabilities as logits."""
        # TensorRT cannot transpose uint8, so the cast comes first. Scaling without a shift
        # lets an int8 graph take the bytes as they are.
        dtype = next(self.parameters()).dtype
        return self.body(pixels.to(dtype).mul_(1 / 255).permute(0, 3, 1, 2))

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """The maps as the runtime reads them; in training mode, as the losses do."""
        if self.training:
            return self.raw(pixels)
        return {
            name: (value if name == "log_distance" else value.sigmoid()).float()
            for name, value in self.raw(pixels).items()
        }

    def train(self, mode: bool = True) -> Network:
        super().train(mode)
        for part in self._frozen:  # so that BatchNorm's statistics stay put too
            part.eval()
        return self

    def own_weights(self) -> dict[str, Tensor]:
        return {name: x for name, x in self.state_dict().items() if name not in self.from_hub}

    def is_finite(self) -> bool:
        return all(value.isfinite().all() for value in self.own_weights().values())

    def load_own_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Only what the hub supplied may be missing."""
        kept = {name: x for name, x in self.state_dict().items() if name in self._hub_names}
        self.load_state_dict(kept | dict(weights))
        self.from_hub = {name: crc for name, crc in self.from_hub.items() if name not in weights}

    def folded(self) -> Network:
        """A copy for inference only: prompts are constants, and BatchNorm is in the kernels."""
        result = copy.deepcopy(self).eval()
        result._frozen = []
        result.folded_encoders = result.body.fold()
        for block in list(result.modules()):
            # In all these networks, a norm that is listed after a convolution runs after it.
            for (first, conv), (second, norm) in pairwise(list(block.named_children())):
                transposed = isinstance(conv, nn.ConvTranspose2d)
                if (transposed or isinstance(conv, nn.Conv2d)) and isinstance(norm, nn.BatchNorm2d):
                    setattr(block, first, fuse_conv_bn_eval(conv, norm, transposed))  # type: ignore[type-var]
                    setattr(block, second, nn.Identity())
        return result.eval()
