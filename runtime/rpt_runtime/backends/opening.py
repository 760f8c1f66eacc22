"""From a model file to the backend that runs it."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from rpt_runtime.backends import engine_file
from rpt_runtime.backends.batching import Batcher, CudnnBatcher
from rpt_runtime.backends.onnx_runtime import OnnxRuntimeBackend, OnnxRuntimeCudaBackend
from rpt_runtime.backends.openvino_cpu import OpenVinoBackend
from rpt_runtime.backends.protocol import Backend
from rpt_runtime.errors import InputError, NoGpuError, RptError, blaming
from rpt_runtime.settings import DEVICES

BUNDLED = Path(__file__).parents[1] / "models" / "edge.onnx"
CHECKPOINT_MAGIC = b"PK"  # torch.save writes a zip file
_NOT_ONNX = "not an ONNX model, or a damaged one"
# Fastest first. A name is also that of the library's package.
ONNX_BACKENDS: dict[str, Callable[[bytes, str, int | None], Backend]] = {
    "openvino": OpenVinoBackend,
    "onnxruntime": OnnxRuntimeBackend,
}
_opened_early: dict[tuple[Path, str, str, int | None], Backend] = {}


def installed_backends() -> list[str]:
    return [name for name in ONNX_BACKENDS if find_spec(name)]


def gpu_index(device: str) -> int:
    return int(device.partition(":")[2] or 0)


def read_model(path: Path) -> bytes:
    with blaming(path, "cannot be read"):
        content = path.read_bytes()
    if not content:
        raise InputError(path, "the file is empty")
    return content


def open_bundled_early() -> None:
    """Open it with the defaults, for the next `open_backend` that asks for just that."""
    defaults = BUNDLED, "auto", "auto", None
    _opened_early[defaults] = open_backend(*defaults)


def open_backend(path: Path, device: str, backend: str, threads: int | None) -> Backend:
    if early := _opened_early.pop((path, device, backend, threads), None):
        return early
    if not re.fullmatch(DEVICES, device):
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    content = read_model(path)
    if content.startswith(CHECKPOINT_MAGIC):
        return _open_checkpoint(path, device, threads)
    if content.startswith(engine_file.MAGIC):
        return _open_engine(content, path, device)
    if path.suffix.lower() in (".trt", ".engine", ".plan"):
        raise InputError(path, "not an engine from rpt-export trt, or a damaged one")
    if device.startswith("cuda"):
        if backend == "openvino":
            raise RptError(f"OpenVINO does not run on {device}; choose the backend onnxruntime")
        return _open_on_cuda(content, path, gpu_index(device))
    if device == "auto" and backend != "openvino" and _has_cuda_extra():
        with suppress(NoGpuError):
            return _open_on_cuda(content, path, 0)
    return open_onnx(content, str(path), backend, threads)


def _has_cuda_extra() -> bool:
    """Without importing ONNX Runtime, which would slow every start on a CPU."""
    if not find_spec("onnxruntime"):
        return False
    from importlib.metadata import distributions

    return any(distributions(name="onnxruntime-gpu"))


def _open_on_cuda(content: bytes, path: Path, index: int) -> Backend:
    with blaming(path, _NOT_ONNX):
        return CudnnBatcher(OnnxRuntimeCudaBackend(content, str(path), index))


def _open_engine(content: bytes, path: Path, device: str) -> Backend:
    if device == "cpu":
        raise InputError(
            path, "a TensorRT engine runs on a GPU only; for the CPU, use an ONNX file"
        )
    from rpt_runtime.backends.tensorrt_gpu import TensorRtBackend

    engine = TensorRtBackend(content, str(path), gpu_index(device))
    return Batcher(engine, engine.batch)


def open_onnx(
    content: bytes, source: str, backend: str = "auto", threads: int | None = None
) -> Backend:
    if backend not in ("auto", *ONNX_BACKENDS):
        raise RptError(f"unknown backend {backend!r}; choose auto, {' or '.join(ONNX_BACKENDS)}")
    name = next((each for each in installed_backends() if backend in ("auto", each)), None)
    if name is None:
        wanted = "onnxruntime" if backend == "auto" else backend
        raise RptError(f"{wanted} is not installed; run: pip install {wanted}")
    with blaming(source, _NOT_ONNX):
        return ONNX_BACKENDS[name](content, source, threads)


def _open_checkpoint(path: Path, device: str, threads: int | None) -> Backend:
    from importlib.metadata import entry_points

    if not find_spec("torch"):
        cause = "a checkpoint needs PyTorch; in the checkout, run: pip install '.[train]'"
        raise InputError(path, cause)
    # The training package offers this, so that the runtime never imports it.
    return entry_points(group="rpt.engines")["checkpoint"].load()(path, device, threads)
