"""ONNX files on ONNX Runtime, on any CPU or on CUDA."""

from __future__ import annotations

import io
import os
import re
from contextlib import redirect_stdout
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from rpt_runtime.backends.per_shape import Shape
from rpt_runtime.backends.protocol import Maps
from rpt_runtime.decoding.picture import Pixels
from rpt_runtime.errors import NoGpuError, OutOfGpuMemoryError, RptError
from rpt_runtime.settings import METADATA_KEY, Settings

_FATAL_ONLY = 4
_CUDA = "CUDAExecutionProvider"
# A session keeps cuDNN's plans for this many shapes, so more shapes get more sessions.
SHAPES, SESSIONS = 8, 4


def import_onnxruntime() -> ModuleType:
    """Import it with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, which ignores the variable
    return onnxruntime


def _open_session(content: bytes, threads: int | None) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = _FATAL_ONLY  # errors arrive as exceptions
    options.enable_mem_pattern = False  # it would keep a plan for every picture size
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


class OnnxRuntimeBackend:
    name = "onnxruntime"

    def __init__(self, content: bytes, source: str, threads: int | None = None) -> None:
        self._session = _open_session(content, threads)
        stored = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        self.settings = Settings.from_metadata(stored, source)
        self._names = [output.name for output in self._session.get_outputs()]

    def __call__(self, batch: Pixels) -> Maps:
        outputs = self._session_for(batch.shape).run(None, {"pixels": batch})
        return dict(zip(self._names, outputs, strict=True))

    def _session_for(self, shape: Shape) -> Any:
        return self._session


class OnnxRuntimeCudaBackend(OnnxRuntimeBackend):
    """It opens the model on the CPU first, so that a bad file is not blamed on the GPU.
    One call at a time.
    """

    name = "onnxruntime-cuda"

    def __init__(self, content: bytes, source: str, index: int) -> None:
        if (
            not find_spec("onnxruntime")
            or _CUDA not in import_onnxruntime().get_available_providers()
        ):
            raise NoGpuError(
                "on a GPU, ONNX files need onnxruntime-gpu; in the checkout, "
                "run: pip uninstall onnxruntime; pip install '.[cuda]'"
            )
        super().__init__(content, source)
        onnxruntime = import_onnxruntime()
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        with redirect_stdout(io.StringIO()) as printed:  # stdout is for results
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN in their pip packages
        missing = f"ONNX Runtime cannot use cuda:{index}; it needs an NVIDIA driver, CUDA and cuDNN"
        if trouble := re.search(r"Failed to load [^:]+", printed.getvalue()):
            missing += f" ({trouble[0]})"
        self._content, self._index, self._missing = content, index, missing
        self._sessions = [self._on_gpu(self._session)]
        self._places: dict[Shape, int] = {}

    def _on_gpu(self, session: Any) -> Any:
        session.disable_fallback()  # or a failure would move it back to the CPU
        # The default search times every algorithm again for each new size.
        options = {"device_id": self._index, "cudnn_conv_algo_search": "HEURISTIC"}
        try:
            session.set_providers([(_CUDA, options), "CPUExecutionProvider"])
        except Exception as error:
            raise _out_of_memory(error) or NoGpuError(self._missing) from error
        if _CUDA not in session.get_providers():  # it leaves out what does not load
            raise NoGpuError(self._missing)
        return session

    def _session_for(self, shape: Shape) -> Any:
        place = self._places.get(shape, len(self._places) // SHAPES % SESSIONS)
        if place == len(self._sessions):
            self._sessions.append(self._on_gpu(_open_session(self._content, None)))
        self._places[shape] = place
        return self._sessions[place]

    def __call__(self, batch: Pixels) -> Maps:
        try:
            return super().__call__(batch)
        except Exception as error:
            raise _out_of_memory(error) or RptError(f"the GPU failed: {error}") from error


def _out_of_memory(error: Exception) -> OutOfGpuMemoryError | None:
    said = re.search("out of memory|failed to allocate|alloc_failed", str(error), re.IGNORECASE)
    return OutOfGpuMemoryError() if said else None
