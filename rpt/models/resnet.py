"""`db-r18` and `db-r50`, the baselines: DBNet on an ImageNet ResNet."""

from __future__ import annotations

import timm
from torch import Tensor, nn

from rpt.architectures import DbConfig
from rpt.models.db import DbBody, Standardise
from rpt_runtime.errors import blaming


class ResNetDb(DbBody):
    def __init__(self, config: DbConfig, download: bool) -> None:
        """Without `download`, the backbone is random, for a checkpoint to fill."""
        from_hub = config.pretrained and download
        with blaming(f"timm/{config.backbone}", "cannot be fetched from the Hugging Face hub"):
            backbone = timm.create_model(
                config.backbone, from_hub, features_only=True, out_indices=(1, 2, 3, 4)
            )
        super().__init__(backbone.feature_info.channels(), config.neck_width)  # type: ignore[union-attr,operator]
        self.pretrained, self.from_hub = config.pretrained, from_hub
        self.standardise = Standardise(
            timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
        )
        self.backbone = backbone

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return self.maps(self.backbone(self.standardise(x)))

    def pretrained_parts(self) -> list[nn.Module]:
        return [self.backbone] if self.pretrained else []

    def hub_parts(self) -> list[nn.Module]:
        return [self.backbone] if self.from_hub else []
