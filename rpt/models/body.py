"""What `Network` needs of a family of models."""

from __future__ import annotations

from torch import nn


class Body(nn.Module):
    """Pixels [B, 3, H, W] from 0 to 1 in, named maps out, with probabilities as logits."""

    prompt: str | None = None  # the word that it looks for, if it takes one

    def set_prompt(self, prompt: str) -> None:
        raise TypeError("this network has no prompt")

    def pretrained_parts(self) -> list[nn.Module]:
        """The parts that train at ``backbone_rate``."""
        return []

    def hub_parts(self) -> list[nn.Module]:
        """The parts whose weights, as just built, are those on the hub."""
        return []

    def fold(self) -> list[str]:
        """Drop or merge what only training needs, and return the encoders that became constants."""
        return []
