"""RPT (Lin et al. 2024): region prompt tuning on CLIP. Equation numbers are the paper's."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from rpt.architectures import RptConfig
from rpt.models.clip import AttentionPooling, ImageEncoder, TextEncoder, create_clip, tokenise
from rpt.models.db import DbBody
from rpt.models.decoders import CellDecoder, CharacterDecoder, FusionDecoder, membership

PROMPT = "text"
TEMPERATURE = 0.07
FUSION_WEIGHT = 2.0


def match(prompts: Tensor, cells: Tensor) -> Tensor:
    """Equations 22 and 23: a score [B, cells, 1]. The sums of squares need fp32."""
    prompts, unit = (functional.normalize(x.float(), dim=-1) for x in (prompts, cells))
    return ((prompts * unit).sum(-1, keepdim=True) / TEMPERATURE).sigmoid().to(cells.dtype)


class ScoreMap(nn.Module):
    """The last stage's features [B, C'', h, w] in, the score map S [B, 1, h, w] out."""

    tokens: Tensor

    def __init__(self, pooling: AttentionPooling, text: TextEncoder, config: RptConfig) -> None:
        super().__init__()
        self.config, self.pooling, self.text = config, pooling, text
        self.interacts = config.region_prompt and config.interaction
        self.reads_picture = self.interacts and config.picture_in_prompt
        self.fuses = config.region_prompt and config.fusion
        (word_width, width), cell_width = text.projection.shape, pooling.position.shape[1]

        self.register_buffer("tokens", tokenise(PROMPT), persistent=False)
        self.general = nn.Parameter(0.02 * torch.randn(config.prompt_length, word_width))  # Tg
        if config.region_prompt:
            self.region = nn.Parameter(0.02 * torch.randn(config.grid**2, word_width))  # Tr, eq. 6
            if config.shared_position:
                self.to_character = nn.Linear(cell_width, word_width)  # LN1
            else:
                self.own_position = nn.Parameter(text.position[: config.grid**2].clone())
        if self.reads_picture:
            self.characters_before = CharacterDecoder(word_width, cell_width, config)
        if self.interacts:
            self.cells_before = CellDecoder(cell_width, word_width, config)
            self.characters_after = CharacterDecoder(width, width, config)
            self.cells_after = CellDecoder(width, width, config)
        if self.fuses:
            self.fusion = FusionDecoder(config)
        self.folded = nn.ParameterDict()

    def constants(self) -> dict[str, Tensor]:
        """All that does not depend on the picture."""
        found = {"sentence": self.text.encode(self.tokens, self.general)}  # To, eqs. 1 to 3
        if self.config.region_prompt:
            found["characters"] = characters = (self.region + self._character_positions())[None]
            if self.interacts:
                found["messages_before"] = self.cells_before.messages(characters)
            if not self.reads_picture:
                found |= self._encode(characters)
        return found

    def _character_positions(self) -> Tensor:
        """Equations 11 to 13, on P's own grid, so that they are the same for every input size."""
        if not self.config.shared_position:
            return self.own_position
        side, position = self.pooling.side, self.pooling.position
        member = membership(side, side, self.config.grid, position)
        return self.to_character(member @ position / member.sum(1, keepdim=True).clamp(min=1))

    def _encode(self, characters: Tensor) -> dict[str, Tensor]:
        found = {"encoded": self.text(characters)}  # Tp, eqs. 9, 10 and 19
        if self.interacts:
            found["messages_after"] = self.cells_after.messages(found["encoded"])
        return found

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        known = dict(self.folded.items()) or self.constants()
        member = membership(height, width, self.config.grid, features)
        cells = self.pooling.placed(features)
        if self.reads_picture:
            known |= self._encode(self.characters_before(known["characters"], cells, member))  # 16
        if self.interacts:
            cells = self.cells_before(cells, known["messages_before"], member)  # eq. 17
        cells = self.pooling(cells)  # Io, eq. 8
        encoded = known.get("encoded")
        if self.interacts:
            encoded = self.characters_after(encoded, cells, member)  # eq. 20
            cells = self.cells_after(cells, known["messages_after"], member)  # eq. 21

        score = global_scores = match(known["sentence"], cells)  # eq. 22
        if encoded is not None:
            region_scores = match(member.T @ encoded, cells)  # eqs. 23 and 24
            if self.config.enhancement:
                score = score + region_scores  # eq. 25
            if self.fuses:
                score = score + FUSION_WEIGHT * self.fusion(global_scores, region_scores)  # 26, 27
        return score.reshape(batch, 1, height, width)

    def distance_loss(self) -> Tensor:
        """Equations 14 and 15, between the means of Ti and Tr."""
        sentence = torch.cat([self.text.embedding(self.tokens[1:-1]), self.general])
        return 1 - functional.cosine_similarity(sentence.mean(0), self.region.mean(0), dim=0)

    def fold(self) -> list[str]:
        with torch.no_grad():
            for name, value in self.constants().items():
                self.folded[name] = nn.Parameter(value.clone(), requires_grad=False)
        if self.reads_picture:
            del self.text.embedding, self.text.position
            return ["text encoder"]
        del self.text
        return ["text encoder", "prompt encoder"] if self.config.region_prompt else ["text encoder"]


class Rpt(DbBody):
    """Adds ``score`` [B, 1, H/32, W/32] to DB's maps, and in training ``prompt_distance``."""

    def __init__(self, config: RptConfig) -> None:
        clip = create_clip(config.clip)
        widths = [4 * clip.visual.conv3.out_channels * 2**level for level in range(4)]
        widths[-1] += config.general_prompt  # S joins the last stage as one more channel
        super().__init__(widths, config.neck_width)
        self.config = config
        self.backbone = ImageEncoder(clip.visual)
        if config.general_prompt:
            pooling = AttentionPooling(clip.visual.attnpool)
            self.score_map = ScoreMap(pooling, TextEncoder(clip), config)
            self.prompt = PROMPT
            # S is not within [0, 1], so a learned line turns it into a logit.
            self.slope, self.offset = (nn.Parameter(torch.tensor(x)) for x in (4.0, -4.0))

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        *finer, last = self.backbone(x)
        if not self.config.general_prompt:
            return self.maps([*finer, last])
        score = self.score_map(last).to(last.dtype)
        maps = self.maps([*finer, torch.cat([last, score], 1)])
        maps["score"] = self.slope * score + self.offset
        if self.training and self.config.region_prompt and self.config.distance_loss:
            maps["prompt_distance"] = self.score_map.distance_loss()
        return maps

    def set_prompt(self, prompt: str) -> None:
        self.prompt = prompt
        self.score_map.tokens = tokenise(prompt).to(self.score_map.tokens)

    def pretrained_parts(self) -> list[nn.Module]:
        if not self.config.general_prompt:
            return [self.backbone]
        return [self.backbone, self.score_map.pooling, self.score_map.text]

    def hub_parts(self) -> list[nn.Module]:
        return [] if self.config.clip == "tiny" else self.pretrained_parts()

    def fold(self) -> list[str]:
        return super().fold() + (self.score_map.fold() if self.config.general_prompt else [])
