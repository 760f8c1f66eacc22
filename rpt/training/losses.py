"""Each function returns weighted terms; their sum is the loss."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor
from torch.nn import functional

# A word with this unclip distance, about 20 pixels high, has the background's weight.
USUAL_DISTANCE = 3.0
# Keeps the Dice loss of a crop with little or no text from swinging on a few pixels.
SMOOTHING = 40.0

STEEPNESS = 50  # DB's k
NEGATIVES = 3  # for each positive pixel
MIN_NEGATIVES = 256  # so that a batch without text teaches something
THRESHOLD_WEIGHT = 10


def edge_losses(maps: Mapping[str, Tensor], batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Dice and distance are averaged over each crop first, so that a street scene with one
    word counts as much as a page with a hundred.
    """
    logits, log_distance, fine_print = (
        maps[name][:, 0].float() for name in ("probability", "log_distance", "fine_print")
    )
    region, distance = batch["region"] / 255, batch["distance"]
    on_word = distance > 0
    distance = distance.where(on_word, USUAL_DISTANCE)
    # By pixel count alone, one large word would outweigh dozens of small ones.
    emphasis = (USUAL_DISTANCE / distance).clamp(0.3, 1.5) * batch["weight"]
    weight = functional.interpolate(emphasis[:, None], scale_factor=2.0)[:, 0] * batch["mask"]

    probability = logits.sigmoid()
    error = (weight * (probability - region).square()).sum((1, 2))
    mass = (weight * (probability.square() + region.square())).sum((1, 2))
    word_weight = emphasis * on_word
    distance_error = (word_weight * (log_distance - distance.log()).abs()).sum((1, 2))
    cross_entropy = functional.binary_cross_entropy_with_logits
    return {
        "dice": (error / (mass + SMOOTHING)).mean(),
        "cross_entropy": 4 * cross_entropy(logits, region, weight),
        "distance": 0.7 * (distance_error / (word_weight.sum((1, 2)) + 4)).mean(),
        "fine_print": cross_entropy(
            fine_print, batch["fine_print"].float(), batch["fine_mask"].float()
        ),
    }


def db_losses(
    maps: Mapping[str, Tensor], batch: Mapping[str, Tensor], binary_loss: str
) -> dict[str, Tensor]:
    """DPTNet's equations 6 and 10 to 12, and with a score map RPT's 15, 28 and 29."""
    logits, threshold = maps["probability"][:, 0].float(), maps["threshold"][:, 0].float().sigmoid()
    region, mask, near = (batch[name].float() for name in ("region", "mask", "threshold_mask"))
    binary = STEEPNESS * (logits.sigmoid() - threshold)
    threshold_error = (near * (threshold - batch["threshold"]).abs()).sum() / (near.sum() + 1)
    losses = {
        "probability": _mined(logits, region, mask),
        "binary": (_dice if binary_loss == "dice" else _mined)(binary, region, mask),
        "threshold": THRESHOLD_WEIGHT * threshold_error,
    }
    if "score" in maps:
        score = functional.interpolate(maps["score"].float(), region.shape[1:], mode="bilinear")
        losses["matching"] = functional.binary_cross_entropy_with_logits(
            score[:, 0], batch["text"].float(), mask
        )
    if "prompt_distance" in maps:
        losses["prompt_distance"] = maps["prompt_distance"].float()
    return losses


def _mined(logits: Tensor, region: Tensor, mask: Tensor) -> Tensor:
    """Cross-entropy over all positive pixels and the hardest negative ones."""
    errors = functional.binary_cross_entropy_with_logits(logits, region, mask, reduction="none")
    positives = int(region.sum())
    negatives = min(max(NEGATIVES * positives, MIN_NEGATIVES), int(mask.sum()) - positives)
    hardest = (errors * (1 - region)).flatten().topk(negatives, sorted=False).values
    return ((errors * region).sum() + hardest.sum()) / max(positives + negatives, 1)


def _dice(logits: Tensor, region: Tensor, mask: Tensor) -> Tensor:
    found = logits.sigmoid() * mask
    return 1 - (2 * (found * region).sum() + 1) / (found.sum() + region.sum() + 1)
