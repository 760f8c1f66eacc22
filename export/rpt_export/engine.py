"""A checkpoint or an ONNX file in, a checked TensorRT engine out."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import onnx

from rpt.synth.resources import Resources
from rpt_export.building import PORTABLE, Sizes, build_plan
from rpt_export.parity import LIMITS, compare
from rpt_export.precisions import convert
from rpt_export.quantise import is_quantised
from rpt_export.samples import check_batches
from rpt_runtime.backends.cuda import Gpu
from rpt_runtime.backends.engine_file import EngineFile
from rpt_runtime.backends.opening import BUNDLED, CHECKPOINT_MAGIC, gpu_index, open_onnx, read_model
from rpt_runtime.backends.tensorrt_gpu import TensorRtBackend
from rpt_runtime.backends.tensorrt_library import RTX, find_library
from rpt_runtime.errors import InputError, NoGpuError, RptError
from rpt_runtime.files import atomic


def export_engine(
    source: Path,
    output: Path,
    precision: str,
    sizes: Sizes,
    calibration: Sequence[Path] = (),
    prompt: str | None = None,
    timing_cache: Path | None = None,
    device: str = "auto",
    report: Callable[[str], None] = lambda message: None,
) -> float | None:
    """Write `output`, and return its difference from the source; without a GPU, None."""
    source = BUNDLED if source == Path("bundled") else source
    written = [path.resolve() for path in (source, output, timing_cache) if path]
    if output.suffix.lower() not in (".trt", ".engine") or len(set(written)) < len(written):
        raise InputError(output, "must end in .trt, and be neither the source nor the cache")
    if device == "cpu":
        raise RptError("an engine is for a GPU; for the CPU, use rpt-export onnx")
    library = find_library()
    with ExitStack() as stack:
        gpu = None
        try:
            gpu = stack.enter_context(closing(Gpu(gpu_index(device))))
        except NoGpuError:
            if library.name != RTX or device != "auto":  # only RTX builds without one
                raise
        content = _as_onnx(source, prompt, report)
        reference = open_onnx(content, str(source))
        stride = reference.settings.stride
        profile = sizes.profile(stride)
        settings = replace(reference.settings, min_side=profile[0][1], max_side=profile[2][1])
        batches = check_batches(Resources.built_in(), settings, sizes.batch)
        expected = [(batch, reference(batch)) for batch in batches]

        model = onnx.load_from_string(content)
        limit = "int8" if is_quantised(model) else precision
        graph = convert(model, str(source), precision, stride, calibration, for_tensorrt=True)
        content = graph.SerializeToString()
        compare(open_onnx(content, str(source)), expected, limit)

        report(f"building with {library.title}, which can take minutes")
        if gpu:
            stack.enter_context(gpu.current())
        portable = library.name == RTX and (gpu is None or gpu.capability in PORTABLE)
        plan = build_plan(library, content, profile, timing_cache, portable)
    built_on = gpu.name if gpu and not portable else None
    content = EngineFile(settings, library.name, library.version, built_on, plan).to_bytes()
    difference = None
    if gpu:
        # In fp32, tensor cores round their factors to fp16's ten bits.
        limit = max(limit, "fp16", key=LIMITS.__getitem__)
        with closing(TensorRtBackend(content, str(output), gpu_index(device))) as engine:
            difference = compare(engine, expected, limit)
    with atomic(output) as draft:
        draft.write_bytes(content)
    return difference


def _as_onnx(source: Path, prompt: str | None, report: Callable[[str], None]) -> bytes:
    content = read_model(source)
    if not content.startswith(CHECKPOINT_MAGIC):
        if prompt is not None:
            raise InputError(source, "an ONNX file's prompt is folded already; give the checkpoint")
        return content
    from rpt_export.onnx_file import export_onnx  # only a checkpoint needs PyTorch

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        for line in export_onnx(source, path, prompt=prompt).folding():
            report(line)
        return path.read_bytes()
