"""ONNX files on ONNX Runtime, which runs everywhere."""

from __future__ import annotations

import os
from types import ModuleType

from rpt_runtime.backends.protocol import Maps
from rpt_runtime.pictures import Pixels
from rpt_runtime.settings import METADATA_KEY, Settings

_FATAL_ONLY = 4


def import_onnxruntime() -> ModuleType:
    """Import it with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, which ignores the variable
    return onnxruntime


class OnnxRuntimeBackend:
    name = "onnxruntime"

    def __init__(self, content: bytes, source: str, threads: int | None = None) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = _FATAL_ONLY  # errors arrive as exceptions
        options.enable_mem_pattern = False  # it would keep a plan for every picture size
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        stored = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        self.settings = Settings.from_metadata(stored, source)
        self._names = [output.name for output in self._session.get_outputs()]

    def __call__(self, batch: Pixels) -> Maps:
        return dict(zip(self._names, self._session.run(None, {"pixels": batch}), strict=True))
