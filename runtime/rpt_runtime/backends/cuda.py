"""One GPU and one stream on it, through the CUDA driver API."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpt_runtime.errors import NoGpuError, OutOfGpuMemoryError, RptError


def import_driver() -> Any:
    try:
        return import_module("cuda.bindings.driver")
    except ImportError as error:
        raise NoGpuError(
            "cuda-bindings is not installed; run: pip install cuda-bindings"
        ) from error


@dataclass(frozen=True)
class Buffer:
    """As many bytes on the GPU as in `host`, which is pinned."""

    host: NDArray[np.uint8]
    address: int


class Graph:
    """Captured work. It is destroyed with its last reference, or by `destroy`."""

    def __init__(self, handle: Any, destroy: Callable[[Any], object]) -> None:
        self.handle = handle
        self.destroy = weakref.finalize(self, destroy, handle)


class Gpu:
    """Use it inside `current`. Work is queued on the stream, and done after `wait`."""

    def __init__(self, index: int) -> None:
        self._driver = driver = import_driver()
        try:
            self._call("cuInit", 0)
        except Exception as error:  # without the driver's library, the bindings raise their own
            raise NoGpuError(
                "no NVIDIA driver or GPU was found; see what nvidia-smi says"
            ) from error
        if index >= (count := self._call("cuDeviceGetCount")):
            raise NoGpuError(f"there is no GPU cuda:{index}; this machine has {count}")
        device = self._call("cuDeviceGet", index)
        self.name: str = self._call("cuDeviceGetName", 256, device).split(b"\0")[0].decode()
        kinds = driver.CUdevice_attribute
        self.capability: tuple[int, int] = (
            self._call(
                "cuDeviceGetAttribute", kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device
            ),
            self._call(
                "cuDeviceGetAttribute", kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device
            ),
        )
        self._graphs: weakref.WeakSet[Graph] = weakref.WeakSet()
        self._held = ExitStack()
        with ExitStack() as context:
            self._context = self._call("cuDevicePrimaryCtxRetain", device)
            context.callback(driver.cuDevicePrimaryCtxRelease, device)
            with self.current():
                flags = int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
                self.stream = self._call("cuStreamCreate", flags)
            self._held.callback(driver.cuStreamDestroy, self.stream)
            self._release = context.pop_all()

    def _call(self, function: str, *arguments: object) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if status == self._driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise OutOfGpuMemoryError
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise RptError(f"the GPU failed: {function} gave {status.name}")
        return results[0] if results else None

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context is current for one thread only. TensorRT works in whichever one is."""
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def allocate(self, size: int) -> int:
        pointer = self._call("cuMemAlloc", max(size, 1))
        self._held.callback(self._driver.cuMemFree, pointer)
        return int(pointer)

    def buffer(self, size: int) -> Buffer:
        pointer = self._call("cuMemAllocHost", size)
        self._held.callback(self._driver.cuMemFreeHost, pointer)
        host = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(int(pointer)))
        return Buffer(host, self.allocate(size))

    def upload(self, buffer: Buffer, size: int) -> None:
        self._call("cuMemcpyHtoDAsync", buffer.address, buffer.host.ctypes.data, size, self.stream)

    def download(self, buffer: Buffer, size: int) -> None:
        self._call("cuMemcpyDtoHAsync", buffer.host.ctypes.data, buffer.address, size, self.stream)

    def wait(self) -> None:
        self._call("cuStreamSynchronize", self.stream)

    def capture(self, enqueue: Callable[[], bool]) -> Graph | None:
        """Record what `enqueue` queues, without doing it. Some work cannot be recorded."""
        driver = self._driver
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._call("cuStreamBeginCapture", self.stream, mode)
        try:
            queued = enqueue()
        finally:
            status, recorded = driver.cuStreamEndCapture(self.stream)
        if status != driver.CUresult.CUDA_SUCCESS:
            return None
        try:
            if not queued:
                return None
            graph = Graph(self._call("cuGraphInstantiate", recorded, 0), driver.cuGraphExecDestroy)
        finally:
            driver.cuGraphDestroy(recorded)
        self._graphs.add(graph)
        return graph

    def launch(self, graph: Graph) -> None:
        self._call("cuGraphLaunch", graph.handle, self.stream)

    def close(self, drop_users: Callable[[], object] = lambda: None) -> None:
        """Free everything. `drop_users` frees what works in this memory, once it is idle."""
        with self._release, self.current(), self._held:
            self._driver.cuStreamSynchronize(self.stream)
            for graph in list(self._graphs):
                graph.destroy()
            drop_users()
