"""Engines on TensorRT: buffers allocated once, one stream, and CUDA graphs."""

from __future__ import annotations

import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from rpt_runtime.backends.cuda import Gpu, Graph
from rpt_runtime.backends.engine_file import EngineFile
from rpt_runtime.backends.per_shape import GRAPH_AFTER, GRAPHS, PerShape, Shape
from rpt_runtime.backends.protocol import Maps
from rpt_runtime.backends.tensorrt_library import RTX, TITLES, find_library
from rpt_runtime.errors import InputError, NoGpuError, OutOfGpuMemoryError
from rpt_runtime.pictures import Pixels

_REBUILD = "build it again on this machine with rpt-export trt"


@dataclass
class _Captured:
    """A graph replays its context's state, so no other shape may ever touch that context."""

    graph: Graph | None
    context: Any


class TensorRtBackend:
    """One call at a time: `Batcher` is what threads share."""

    name = "tensorrt"

    def __init__(self, content: bytes, source: str, index: int = 0) -> None:
        file = EngineFile.from_bytes(content, source)
        self.settings, self._library = file.settings, find_library(file.library)
        if file.library != self._library.name:
            raise InputError(source, self._mismatch(file, None))
        self._gpu = Gpu(index)
        # TensorRT's objects go with their last reference, and must go in this order.
        self._owned: dict[str, Any] = {}
        self._finalise = weakref.finalize(self, self._gpu.close, _in_reverse(self._owned))
        try:
            with self._gpu.current():
                self._load(file, source)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._finalise()

    def _load(self, file: EngineFile, source: str) -> None:
        trt, owned = self._library.module, self._owned
        self._library.forget_errors()
        owned["runtime"] = trt.Runtime(self._library.logger)
        owned["engine"] = owned["runtime"].deserialize_cuda_engine(file.plan)
        if owned["engine"] is None:
            failure = self._library.failure(f"the engine does not load, so {_REBUILD}")
            if isinstance(failure, OutOfGpuMemoryError | NoGpuError):
                raise failure
            raise InputError(source, self._mismatch(file, self._gpu.name) or str(failure))
        names = map(owned["engine"].get_tensor_name, range(owned["engine"].num_io_tensors))
        self._outputs = [name for name in list(names) if name != "pixels"]
        del names
        largest = tuple(owned["engine"].get_tensor_profile_shape("pixels", 0)[2])
        self.batch: int = largest[0]
        if self._library.name == RTX:
            # It compiles better kernels while it runs, so only it knows when to capture.
            owned["options"] = owned["engine"].create_runtime_config()
            owned["options"].cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        else:
            size = owned["engine"].device_memory_size_v2
            self._scratch = self._gpu.allocate(size), size
        owned["context"] = self._new_context()
        owned["captured"] = PerShape[_Captured](GRAPH_AFTER, GRAPHS)
        self._set_shape(owned["context"], largest)
        self._buffers = {"pixels": self._gpu.buffer(math.prod(largest))}
        for name in self._outputs:
            cells = math.prod(owned["context"].get_tensor_shape(name))
            self._buffers[name] = self._gpu.buffer(4 * cells)
        self._bind(owned["context"])

    def _mismatch(self, file: EngineFile, gpu: str | None) -> str:
        """The likely cause, if the engine was built elsewhere."""
        if (file.library, file.version) != (self._library.name, self._library.version):
            built = f"{TITLES.get(file.library, file.library)} {file.version}"
            return f"was built by {built}, but this is {self._library.title}; {_REBUILD}"
        if file.gpu not in (None, gpu):
            return f"was built on an {file.gpu}, but this is an {gpu}; {_REBUILD}"
        return ""

    def _new_context(self) -> Any:
        shared = "options" not in self._owned
        strategies = self._library.module.ExecutionContextAllocationStrategy
        choice = strategies.USER_MANAGED if shared else self._owned["options"]
        context = self._owned["engine"].create_execution_context(choice)
        if context is None:
            raise self._library.failure("the engine does not start on this GPU")
        if shared:  # on one stream, contexts never run at the same time
            context.set_device_memory(*self._scratch)
        return context

    def _bind(self, context: Any) -> None:
        for name, buffer in self._buffers.items():
            if not context.set_tensor_address(name, buffer.address):
                raise self._library.failure(f"the engine takes no buffer for {name}")

    def _set_shape(self, context: Any, shape: Shape) -> None:
        if not context.set_input_shape("pixels", shape):
            raise self._library.failure(f"the engine does not take pixels of shape {shape}")

    def _enqueue(self, context: Any) -> None:
        if not context.execute_async_v3(int(self._gpu.stream)):
            raise self._library.failure("the engine failed to run")

    def _capture(self, shape: Shape) -> _Captured:
        context = self._new_context()
        self._bind(context)
        self._set_shape(context, shape)
        self._enqueue(context)  # the first run at a shape does work that cannot be captured
        self._gpu.wait()
        graph = self._gpu.capture(lambda: context.execute_async_v3(int(self._gpu.stream)))
        self._library.forget_errors()
        return _Captured(graph, context)

    def __call__(self, batch: Pixels) -> Maps:
        if not self._finalise.alive:
            raise ValueError("the engine is closed")
        gpu, pixels, context = self._gpu, self._buffers["pixels"], self._owned["context"]
        with gpu.current():
            self._set_shape(context, batch.shape)  # this also checks that the buffers are enough
            shapes = {name: tuple(context.get_tensor_shape(name)) for name in self._outputs}
            captured = None
            if "options" not in self._owned:
                captured = self._owned["captured"].get(batch.shape, self._capture)
            pixels.host[: batch.size].reshape(batch.shape)[:] = batch
            try:
                gpu.upload(pixels, batch.size)
                if captured and captured.graph:
                    gpu.launch(captured.graph)
                else:
                    self._enqueue(context)
                for name, shape in shapes.items():
                    gpu.download(self._buffers[name], 4 * math.prod(shape))
            finally:
                gpu.wait()
        return {
            name: self._buffers[name]
            .host.view(np.float32)[: math.prod(shape)]
            .reshape(shape)
            .copy()
            for name, shape in shapes.items()
        }


def _in_reverse(owned: dict[str, Any]) -> Any:
    def drop() -> None:
        while owned:
            owned.popitem()

    return drop
