"""Checkpoint in, checked ONNX file out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import onnx

from rpt.checkpoint import load_checkpoint
from rpt.synth.resources import Resources
from rpt.torch_backend import TorchBackend
from rpt_export.parity import LIMITS, compare
from rpt_export.quantise import quantise
from rpt_export.samples import calibration_pictures, check_batches
from rpt_export.tracing import trace
from rpt_runtime.backends.opening import installed_backends, open_onnx
from rpt_runtime.errors import InputError
from rpt_runtime.files import atomic
from rpt_runtime.settings import METADATA_KEY


def export_onnx(
    checkpoint: Path, output: Path, precision: str = "fp32", calibration: Sequence[Path] = ()
) -> dict[str, float]:
    """Write `output`, and return its difference from the checkpoint on each installed backend.

    If one is past the limit, raise `ParityError` and leave `output` as it was.
    """
    if precision not in LIMITS:
        raise ValueError(f"precision must be one of {', '.join(LIMITS)}, not {precision!r}")
    if output.suffix.lower() != ".onnx" or output.resolve() == checkpoint.resolve():
        raise InputError(output, "the output must end in .onnx, and not be the checkpoint")
    source = load_checkpoint(checkpoint)
    settings, resources = source.config.detect, Resources.built_in()
    reference = TorchBackend(source.network, settings)
    expected = [(batch, reference(batch)) for batch in check_batches(resources, settings.stride)]

    model = trace(source.network, settings.stride, half=precision == "fp16")
    onnx.helper.set_model_props(model, {METADATA_KEY: settings.to_metadata()})
    if precision == "int8":
        pictures = calibration_pictures(resources, calibration, settings.stride)
        model = quantise(model, pictures, lambda m: open_onnx(m.SerializeToString(), str(output)))
    onnx.checker.check_model(model)

    content = model.SerializeToString()
    differences = {
        name: compare(open_onnx(content, str(output), name), expected, precision)
        for name in installed_backends() or ["auto"]
    }
    with atomic(output) as draft:
        draft.write_bytes(content)
    return differences
