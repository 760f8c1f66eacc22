"""CLIP's parts from open_clip, opened up for dense maps and learned prompts."""

from __future__ import annotations

from typing import Any

import open_clip
import torch
from torch import Tensor, nn
from torch.nn import functional

from rpt.models.db import Standardise
from rpt.models.layers import attend
from rpt_runtime.errors import RptError, blaming

_TINY = {
    "embed_dim": 32,
    "vision_cfg": {"layers": (1, 1, 1, 1), "width": 8, "patch_size": None},
    "text_cfg": {"width": 24, "heads": 2, "layers": 2},
    "quick_gelu": True,
}
MAX_PROMPT_TOKENS = 50  # of CLIP's 77, so that the learned ones fit too


def create_clip(name: str) -> Any:
    if name == "tiny":
        return open_clip.CLIP(**_TINY)
    with blaming(f"CLIP {name}", "cannot be fetched from the Hugging Face hub"):
        return open_clip.create_model(f"{name}-quickgelu", pretrained="openai")


def tokenise(prompt: str) -> Tensor:
    """The start token, the prompt's tokens and the end token."""
    padded = open_clip.tokenize(prompt)[0]
    count = int(padded.argmax()) + 1  # the end token has the highest number
    if not 2 < count <= MAX_PROMPT_TOKENS + 2:
        raise RptError(f"a prompt must have 1 to {MAX_PROMPT_TOKENS} tokens")
    return padded[:count].clone()


class ImageEncoder(nn.Module):
    """Equation 4, with the features of all four stages."""

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.standardise = Standardise(open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
        stem = [getattr(visual, f"{kind}{i}") for i in "123" for kind in ("conv", "bn", "act")]
        self.stem = nn.Sequential(*stem, visual.avgpool)
        self.stages = nn.ModuleList(getattr(visual, f"layer{i}") for i in "1234")

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.stem(self.standardise(x))
        return [x := stage(x) for stage in self.stages]


class AttentionPooling(nn.Module):
    """Equations 5 and 8: CLIP's attention pooling, with an output for each cell."""

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.heads = pool.num_heads
        self.query, self.key, self.value = pool.q_proj, pool.k_proj, pool.v_proj
        self.out = pool.c_proj
        self.side = round((len(pool.positional_embedding) - 1) ** 0.5)
        # P, as [cells, C''], without the place of CLIP's pooled token.
        self.position = nn.Parameter(pool.positional_embedding.detach()[1:].clone())

    def placed(self, features: Tensor) -> Tensor:
        """Features [B, C'', h, w] to cells I + P [B, h * w, C'']."""
        grid = self.position.T.reshape(1, -1, self.side, self.side)
        position = functional.interpolate(grid, features.shape[2:], mode="bilinear")
        return (features + position).flatten(2).transpose(1, 2)

    def forward(self, cells: Tensor) -> Tensor:
        return self.out(attend(self.query(cells), self.key(cells), self.value(cells), self.heads))


class TextEncoder(nn.Module):
    """CLIP's frozen text transformer. The text encoder and the prompt encoder share it."""

    def __init__(self, clip: Any) -> None:
        super().__init__()
        self.embedding, self.position = clip.token_embedding, clip.positional_embedding
        self.transformer, self.norm = clip.transformer, clip.ln_final
        self.projection = clip.text_projection
        self.requires_grad_(False)

    def forward(self, placed: Tensor) -> Tensor:
        """Embeddings with their positions added, [B, N, C'], to [B, N, C]."""
        count = placed.shape[1]
        causal = placed.new_full((count, count), -torch.inf).triu(1)
        # For a few tokens, casting the weights would take longer than the sums do.
        with torch.autocast(placed.device.type, enabled=False):
            x = self.transformer(placed.to(self.projection), attn_mask=causal)
            return self.norm(x) @ self.projection

    def encode(self, tokens: Tensor, learned: Tensor) -> Tensor:
        """Equations 1 to 3: the end token's output [C], with `learned` [N1, C'] before it."""
        fixed = self.embedding(tokens)
        sequence = torch.cat([fixed[:-1], learned, fixed[-1:]])
        return self((sequence + self.position[: len(sequence)])[None])[0, -1]
