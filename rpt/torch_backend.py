"""A PyTorch network behind the runtime's `Detector`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from rpt.checkpoint import load_checkpoint
from rpt.models.network import Network
from rpt_runtime.backends.batching import CudnnBatcher
from rpt_runtime.backends.per_shape import GRAPH_AFTER, GRAPHS, PerShape, Shape
from rpt_runtime.backends.protocol import Backend, Maps
from rpt_runtime.errors import NoGpuError, OutOfGpuMemoryError
from rpt_runtime.pictures import Pixels
from rpt_runtime.settings import Settings


def choose_device(name: str) -> torch.device:
    """``auto`` takes CUDA where there is one. Asking for a missing GPU is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise NoGpuError(f"PyTorch {torch.__version__} finds no GPU for the device {name}")
    return device


class TorchBackend:
    name = "pytorch"

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings

    def __call__(self, batch: Pixels) -> Maps:
        device = next(self.network.parameters()).device
        with torch.inference_mode():
            return _arrays(self.network(torch.tensor(batch, device=device)))


def _arrays(maps: dict[str, Tensor]) -> Maps:
    return {name: value.contiguous().cpu().numpy() for name, value in maps.items()}


@contextmanager
def _naming_out_of_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise OutOfGpuMemoryError from error


@dataclass(frozen=True)
class _Captured:
    graph: torch.cuda.CUDAGraph
    pixels: Tensor
    maps: dict[str, Tensor]


class CudaBackend(TorchBackend):
    """A folded network in fp16, with a CUDA graph for a repeated shape. One call at a time."""

    name = "pytorch-cuda"

    def __init__(self, folded: Network, settings: Settings, device: torch.device) -> None:
        with _naming_out_of_memory():
            folded.to(device, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
        super().__init__(folded, settings)
        self._device, self._captured = device, PerShape[_Captured](GRAPH_AFTER, GRAPHS)
        # Each graph's maps are copied out before another runs, so all can share their memory.
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def __call__(self, batch: Pixels) -> Maps:
        with _naming_out_of_memory(), torch.cuda.device(self._device), torch.inference_mode():
            captured = self._captured.get(batch.shape, self._capture)
            if captured is None:
                return super().__call__(batch)
            captured.pixels.copy_(torch.tensor(batch))
            captured.graph.replay()
            return _arrays(captured.maps)

    def _capture(self, shape: Shape) -> _Captured:
        pixels = torch.zeros(shape, dtype=torch.uint8, device=self._device)
        # cuDNN and cuBLAS set themselves up for each thread and stream, which cannot be captured.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self.network(pixels)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            return _Captured(graph, pixels, self.network(pixels))


def open_checkpoint(path: Path, device: str, threads: int | None) -> Backend:
    """The runtime finds this through the ``rpt.engines`` entry point."""
    chosen, checkpoint = choose_device(device), load_checkpoint(path)
    if threads:
        torch.set_num_threads(threads)
    folded, settings = checkpoint.network.folded(), checkpoint.config.detect
    if chosen.type == "cuda":
        return CudnnBatcher(CudaBackend(folded, settings, chosen))
    return TorchBackend(folded, settings)
