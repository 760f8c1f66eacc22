"""The processes that ``torchrun`` started. Without it, a team of one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed, nn

from rpt.torch_backend import choose_device

T = TypeVar("T")
# The others wait while the leader validates, and machines read a large set at different speeds.
PATIENCE = timedelta(hours=3)


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the run's folder, validates and reports."""
        return self.rank == 0

    def agree(self, value: T) -> T:
        """Return the leader's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]

    def together(self, network: nn.Module) -> nn.Module:
        """Give all the leader's weights, and return a module whose gradients they average."""
        return nn.parallel.DistributedDataParallel(network) if self.size > 1 else network


@contextmanager
def join(device: str) -> Iterator[Team]:
    chosen = choose_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(chosen)
        return
    if chosen.type == "cuda":
        chosen = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(chosen)
    backend = "cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=PATIENCE)
    try:
        yield Team(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
