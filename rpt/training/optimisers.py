"""The optimisers, and the rate over time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from rpt.config import TrainConfig
from rpt.models.network import Network

MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Momentum, with each kernel's update made nearly orthogonal (Jordan et al. 2024).

    `torch.optim.Muon` takes only matrices, and always computes in bfloat16, which is very
    slow on a CPU that has to emulate it.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if not self.state[kernel]:
                    self.state[kernel]["momentum"] = torch.zeros_like(kernel)
                momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - MOMENTUM)
                # In channels-last order, flattening a kernel needs no copy.
                ahead = kernel.grad.lerp(momentum, MOMENTUM).movedim(1, -1)
                update = orthogonalise(ahead.flatten(1))
                # This size makes the step as large as AdamW's, so one rate serves both.
                size = 0.2 * max(update.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.add_(update.reshape(ahead.shape).movedim(-1, 1), alpha=-group["lr"] * size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1 with five Newton-Schulz steps.

    Each step multiplies by a polynomial of the Gram matrix. A flattened kernel is much wider
    than high, so the steps run on that small matrix, and their product is applied once.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    gram = x @ x.T
    product = None
    for step in range(5):
        factor = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        product = factor if product is None else factor @ product
        if step < 4:
            gram = factor @ gram @ factor
    return product @ x


def make_optimisers(network: Network, config: TrainConfig) -> list[torch.optim.Optimizer]:
    """Each group's ``share`` is its part of the rate."""
    pretrained = {p for part in network.body.pretrained_parts() for p in part.parameters()}
    trained = [p for p in network.parameters() if p.requires_grad]

    def groups(parameters: list[nn.Parameter], decay: float) -> list[dict[str, Any]]:
        return [
            {"params": chosen, "share": config.backbone_rate if old else 1.0, "weight_decay": decay}
            for old in (False, True)
            if (chosen := [p for p in parameters if (p in pretrained) == old])
        ]

    if config.optimiser == "sgd":
        return [torch.optim.SGD(groups(trained, config.weight_decay), momentum=0.9)]
    if config.optimiser == "adamw":
        return [torch.optim.AdamW(groups(trained, config.weight_decay), fused=True)]
    # Muon takes the inner convolutions: not the first, the last or the depthwise ones.
    inner = {p for p in trained if p.ndim == 4 and p.shape[0] > 6 and p.shape[1] > 3}
    rest = groups([p for p in trained if p not in inner], 0.0)
    return [
        Muon(groups([p for p in trained if p in inner], config.weight_decay)),
        torch.optim.AdamW(rest, betas=(0.9, 0.99), fused=True),
    ]


def rate_at(progress: float, config: TrainConfig) -> float:
    """A short rise, a flat part that a longer budget extends, then a fall to zero."""
    rise = 0.05 + progress / config.warm_up if config.warm_up else 1.0
    fall = (1 - progress) / config.cool_down if config.cool_down else 1.0
    return config.rate * min(rise, 1.0, max(fall, 0.0) ** config.power)
