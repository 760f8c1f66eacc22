"""ONNX files on OpenVINO, the fastest way on x86-64."""

from __future__ import annotations

import math
import sys
import threading
from functools import cache
from types import ModuleType
from typing import Any

from rpt_runtime.backends.per_shape import PerShape, Shape
from rpt_runtime.backends.protocol import Maps
from rpt_runtime.pictures import Pixels
from rpt_runtime.settings import METADATA_KEY, Settings

# After this many pixels in one shape, its own graph would have paid for being compiled.
FIXED_AFTER = 80_000_000
FIXED_SHAPES = 4  # kept at once
_OPTIONS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone, it lowers fp32 to bf16 or fp16 on some processors only.
    "INFERENCE_PRECISION_HINT": "f32",
    # Pinned, several processes on one machine would crowd onto the same cores.
    "ENABLE_CPU_PINNING": False,
    # Kernels are compiled for each input size. This keeps those of about 70 sizes, at 2 MB each.
    "CPU_RUNTIME_CACHE_CAPACITY": 1600,
}
_CONVERTER = "openvino.tools.ovc"
_importing = threading.RLock()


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


class OpenVinoBackend:
    name = "openvino"

    def __init__(self, content: bytes, source: str, threads: int | None = None) -> None:
        with _importing:
            self._core = shared_core()
        self._model = model = self._core.read_model(content)
        key = ["framework", METADATA_KEY]
        stored = model.get_rt_info(key).astype(str) if model.has_rt_info(key) else None
        self.settings = Settings.from_metadata(stored, source)
        self._names = [output.any_name for output in model.outputs]  # compiling adds aliases
        self._options = _OPTIONS | {"INFERENCE_NUM_THREADS": threads or 0}
        self._any_shape = self._compile(model)
        self._fixed = PerShape[Any](FIXED_AFTER, FIXED_SHAPES)
        self._running = threading.Lock()

    def __call__(self, batch: Pixels) -> Maps:
        # One run already uses every core, so threads take turns and share its buffers.
        with self._running:
            fixed = self._fixed.get(batch.shape, self._compile_for, math.prod(batch.shape[:3]))
            outputs = (fixed or self._any_shape).infer(batch, share_inputs=True).to_tuple()
        return dict(zip(self._names, outputs, strict=True))

    def _compile_for(self, shape: Shape) -> Any:
        fixed = self._model.clone()
        fixed.reshape(list(shape))
        return self._compile(fixed)

    def _compile(self, model: Any) -> Any:
        return self._core.compile_model(model, "CPU", self._options).create_infer_request()
