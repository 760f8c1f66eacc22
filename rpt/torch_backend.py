"""A PyTorch network behind the runtime's `Detector`."""

from __future__ import annotations

from pathlib import Path

import torch

from rpt.checkpoint import load_checkpoint
from rpt.models.network import Network
from rpt_runtime.backends.protocol import Maps
from rpt_runtime.errors import RptError
from rpt_runtime.pictures import Pixels
from rpt_runtime.settings import Settings


def choose_device(name: str) -> torch.device:
    """``auto`` takes CUDA where there is one. Asking for a missing GPU is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise RptError(f"PyTorch {torch.__version__} finds no GPU for the device {name}")
    return device


class TorchBackend:
    name = "pytorch"

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings

    def __call__(self, batch: Pixels) -> Maps:
        device = next(self.network.parameters()).device
        with torch.inference_mode():
            maps = self.network(torch.tensor(batch, device=device))
            return {name: value.contiguous().cpu().numpy() for name, value in maps.items()}


def open_checkpoint(path: Path, device: str, threads: int | None) -> TorchBackend:
    """The runtime finds this through the ``rpt.engines`` entry point."""
    checkpoint = load_checkpoint(path)
    if threads:
        torch.set_num_threads(threads)
    return TorchBackend(checkpoint.network.to(choose_device(device)), checkpoint.config.detect)
