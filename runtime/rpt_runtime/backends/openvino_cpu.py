"""ONNX files on OpenVINO, the fastest way on x86-64."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from types import ModuleType
from typing import Any

from rpt_runtime.backends.per_shape import PerShape, Shape
from rpt_runtime.backends.protocol import Maps
from rpt_runtime.decoding.picture import Pixels
from rpt_runtime.errors import blaming
from rpt_runtime.settings import METADATA_KEY, Settings

# After this many pixels in one shape, its own graph would have paid for being compiled.
FIXED_AFTER = 80_000_000
FIXED_SHAPES = 4  # kept at once
# The same for two streams, after this many pixels for which threads had to take turns.
STREAMS_AFTER = 20_000_000
# Kernels are compiled for each input size. These are those of about 70 sizes, at 2 to 3 MB each.
KERNELS = 1600
_OPTIONS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone, it lowers fp32 to bf16 or fp16 on some processors only.
    "INFERENCE_PRECISION_HINT": "f32",
    # Pinned, several processes on one machine would crowd onto the same cores.
    "ENABLE_CPU_PINNING": False,
}
_CONVERTER = "openvino.tools.ovc"
_importing = threading.RLock()

_Run = Callable[[Pixels], Any]


def import_openvino() -> ModuleType:
    """Import it without its model converter, which sends telemetry and is allowed to fail."""
    with _importing:
        if "openvino" not in sys.modules:
            sys.modules[_CONVERTER] = None  # type: ignore[assignment]
            try:
                __import__("openvino")
            finally:
                del sys.modules[_CONVERTER]
    return __import__("openvino")


@cache
def shared_core() -> Any:
    """One for the process. Each core swaps the stack that signals run on, and swaps it back when
    it is freed, so two cores that are freed in the wrong order make Ctrl-C a crash.
    """
    return import_openvino().Core()


class _Graphs:
    """A model compiled for any shape, and for each shape that keeps coming."""

    def __init__(self, model: Any, threads: int, streams: int) -> None:
        self._model, self._streams = model, streams
        self._options = _OPTIONS | {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": streams,
            "CPU_RUNTIME_CACHE_CAPACITY": KERNELS // streams,  # each stream has its own
        }
        self._any_shape = self._compile(model)
        self._fixed = PerShape[_Run](FIXED_AFTER, FIXED_SHAPES)

    def runner(self, shape: Shape) -> _Run:
        return self._fixed.get(shape, self._compile_for, math.prod(shape[:3])) or self._any_shape

    def _compile_for(self, shape: Shape) -> _Run:
        fixed = self._model.clone()
        fixed.reshape(list(shape))
        return self._compile(fixed)

    def _compile(self, model: Any) -> _Run:
        compiled = shared_core().compile_model(model, "CPU", self._options)
        self.threads: int = compiled.get_property("INFERENCE_NUM_THREADS")
        if self._streams == 1:
            return partial(compiled.create_infer_request().infer, share_inputs=True)
        return partial(_on_a_free_stream, compiled)


def _on_a_free_stream(compiled: Any, batch: Pixels) -> Any:
    request = compiled.create_infer_request()
    request.start_async(batch, share_inputs=True)
    request.wait()
    return request.results


class OpenVinoBackend:
    """A lone call gets every core. Calls that overlap run two at a time, each on half of them,
    so that no core idles while another finishes a layer or post-processes.
    """

    name = "openvino"

    def __init__(self, content: bytes, source: str, threads: int | None = None) -> None:
        with _importing:
            core = shared_core()
        self._model = model = core.read_model(content)
        key = ["framework", METADATA_KEY]
        stored = model.get_rt_info(key).astype(str) if model.has_rt_info(key) else None
        self.settings = Settings.from_metadata(stored, source)
        self._names = [output.any_name for output in model.outputs]  # compiling adds aliases

        def compiled() -> _Graphs:
            with blaming(source, "OpenVINO cannot compile its network"):
                return _Graphs(model, threads or 0, streams=1)

        # Compiling releases the GIL, so the caller can go on until its first call.
        compiler = ThreadPoolExecutor(1)
        self._one_stream = compiler.submit(compiled)
        compiler.shutdown(wait=False)
        self._two_streams: _Graphs | None = None
        self._calls: set[int] = set()  # the threads that have one under way
        self._crowded_pixels = 0
        self._turn = threading.Lock()

    def __call__(self, batch: Pixels) -> Maps:
        try:
            self._calls.add(threading.get_ident())
            with self._turn:
                graphs = self._graphs_for(batch.shape)
                run = graphs.runner(batch.shape)
                if graphs is not self._two_streams:
                    return self._named(run(batch))
            return self._named(run(batch))
        finally:
            self._calls.discard(threading.get_ident())

    def _graphs_for(self, shape: Shape) -> _Graphs:
        one = self._one_stream.result()
        if len(self._calls) == 1 or one.threads % 2:
            return one
        self._crowded_pixels += math.prod(shape[:3])
        if self._two_streams is None and self._crowded_pixels >= STREAMS_AFTER:
            self._two_streams = _Graphs(self._model, one.threads, streams=2)
        return self._two_streams or one

    def _named(self, outputs: Any) -> Maps:
        return dict(zip(self._names, outputs.to_tuple(), strict=True))
