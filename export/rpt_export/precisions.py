"""An ONNX graph at another precision. None of this needs PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import onnx

from rpt.synth.resources import Resources
from rpt_export.halve import halve, is_half
from rpt_export.quantise import dequantise, is_quantised, quantise
from rpt_export.samples import calibration_pictures
from rpt_runtime.backends.opening import open_onnx
from rpt_runtime.errors import InputError


def convert(
    model: onnx.ModelProto,
    source: str,
    precision: str,
    stride: int,
    calibration: Sequence[Path] = (),
    for_tensorrt: bool = False,
) -> onnx.ModelProto:
    if is_half(model):
        if precision != "fp16":
            raise InputError(source, f"is in fp16; for {precision}, export the model in fp32")
        return model
    if is_quantised(model):
        model = dequantise(model)
    if precision == "fp16":
        model = halve(model)
    elif precision == "int8":
        pictures = calibration_pictures(Resources.built_in(), calibration, stride)
        model = quantise(
            model, pictures, lambda m: open_onnx(m.SerializeToString(), source), for_tensorrt
        )
    onnx.checker.check_model(model)
    return model
