"""The losses of `edge`."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor
from torch.nn import functional

# A word with this unclip distance, about 20 pixels high, has the background's weight.
USUAL_DISTANCE = 3.0
# Keeps the Dice loss of a crop with little or no text from swinging on a few pixels.
SMOOTHING = 40.0


def edge_losses(maps: Mapping[str, Tensor], batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the weighted terms; their sum is the loss.

    Dice and distance are averaged over each crop first, so that a street scene with one word
    counts as much as a page with a hundred.
    """
    logits, log_distance, fine_print = (
        maps[name][:, 0].float() for name in ("probability", "log_distance", "fine_print")
    )
    region, distance = batch["region"] / 255, batch["distance"]
    on_word = distance > 0
    distance = distance.where(on_word, USUAL_DISTANCE)
    # By pixel count alone, one large word would outweigh dozens of small ones.
    emphasis = (USUAL_DISTANCE / distance).clamp(0.3, 1.5)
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
