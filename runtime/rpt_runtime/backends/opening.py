"""From a model file to the backend that runs it."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from rpt_runtime.backends.onnxruntime_cpu import OnnxRuntimeBackend
from rpt_runtime.backends.openvino_cpu import OpenVinoBackend
from rpt_runtime.backends.protocol import Backend
from rpt_runtime.errors import InputError, RptError, blaming

BUNDLED = Path(__file__).parents[1] / "models" / "edge.onnx"
# Fastest first. A name is also that of the library's package.
ONNX_BACKENDS: dict[str, Callable[[bytes, str, int | None], Backend]] = {
    "openvino": OpenVinoBackend,
    "onnxruntime": OnnxRuntimeBackend,
}


def installed_backends() -> list[str]:
    return [name for name in ONNX_BACKENDS if find_spec(name)]


def open_backend(path: Path, device: str, backend: str, threads: int | None) -> Backend:
    with blaming(path, "cannot be read"):
        content = path.read_bytes()
    if not content:
        raise InputError(path, "the file is empty")
    if content.startswith(b"PK"):  # torch.save writes a zip file
        return _open_checkpoint(path, device, threads)
    if device not in ("auto", "cpu"):
        raise RptError(f"ONNX files run on the CPU only, not on {device}; a checkpoint can use it")
    return open_onnx(content, str(path), backend, threads)


def open_onnx(
    content: bytes, source: str, backend: str = "auto", threads: int | None = None
) -> Backend:
    if backend not in ("auto", *ONNX_BACKENDS):
        raise RptError(f"unknown backend {backend!r}; choose auto, {' or '.join(ONNX_BACKENDS)}")
    name = next((each for each in installed_backends() if backend in ("auto", each)), None)
    if name is None:
        wanted = "onnxruntime" if backend == "auto" else backend
        raise RptError(f"{wanted} is not installed; run: pip install {wanted}")
    with blaming(source, "not an ONNX model, or a damaged one"):
        return ONNX_BACKENDS[name](content, source, threads)


def _open_checkpoint(path: Path, device: str, threads: int | None) -> Backend:
    from importlib.metadata import entry_points

    if not find_spec("torch"):
        cause = "a checkpoint needs PyTorch; in the checkout, run: pip install '.[train]'"
        raise InputError(path, cause)
    # The training package offers this, so that the runtime never imports it.
    return entry_points(group="rpt.engines")["checkpoint"].load()(path, device, threads)
