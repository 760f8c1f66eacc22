"""Muon for the inner convolutions, AdamW for the rest, and the rate over time."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from rpt.config import TrainConfig

MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Momentum, with each kernel's update made nearly orthogonal (Jordan et al. 2024).

    `torch.optim.Muon` takes only matrices, and always computes in bfloat16, which is very
    slow on a CPU that has to emulate it.
    """

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})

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


def make_optimisers(network: nn.Module, config: TrainConfig) -> list[torch.optim.Optimizer]:
    inner = [p for p in network.parameters() if p.ndim > 1][1:-1]
    rest = [p for p in network.parameters() if not any(p is kernel for kernel in inner)]
    return [
        Muon(inner, config.weight_decay),
        torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.0, fused=True),
    ]


def rate_at(progress: float, config: TrainConfig) -> float:
    """A short rise, a flat part that a longer budget extends, then a line down to zero."""
    rise = 0.05 + progress / config.warm_up if config.warm_up else 1.0
    fall = (1 - progress) / config.cool_down if config.cool_down else 1.0
    return config.rate * max(min(rise, 1.0, fall), 0.0)
