"""From a PyTorch network to an ONNX graph."""

from __future__ import annotations

import logging
import warnings

import onnx
import torch

from rpt.models.network import Network

OPSET = 18  # the oldest that PyTorch's exporter writes, and TensorRT 10.3 reads it


def trace(folded: Network, stride: int) -> onnx.ModelProto:
    """The graph takes any batch, and any height and width that `stride` divides."""
    example = torch.zeros(2, 9 * stride, 11 * stride, 3, dtype=torch.uint8)
    with torch.no_grad():
        names = list(folded(example))
    batch, rows, columns = map(torch.export.Dim, ("batch", "rows", "columns"))
    # The exporter chatters about its own internals. What matters is checked afterwards.
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            folded,
            (example,),
            input_names=["pixels"],
            output_names=names,
            dynamic_shapes=({0: batch, 1: stride * rows, 2: stride * columns},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of this machine.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model
