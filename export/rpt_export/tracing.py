"""From a PyTorch network to an ONNX graph."""

from __future__ import annotations

import copy
import logging
import warnings
from itertools import pairwise

import onnx
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from rpt.models.network import Network

OPSET = 18  # the oldest that PyTorch's exporter writes, and TensorRT 10.3 reads it


def fold_batch_norms(network: Network) -> Network:
    """Return a copy in which each BatchNorm is part of the convolution before it."""
    folded = copy.deepcopy(network).eval()
    for block in [each for each in folded.modules() if isinstance(each, nn.Sequential)]:
        for i, (conv, norm) in enumerate(pairwise(list(block))):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[i], block[i + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return folded


def trace(network: Network, stride: int, half: bool) -> onnx.ModelProto:
    """The graph takes any batch, and any height and width that `stride` divides."""
    folded = fold_batch_norms(network)
    example = torch.zeros(2, 3 * stride, 4 * stride, 3, dtype=torch.uint8)
    with torch.no_grad():
        names = list(folded(example))
    # The exporter chatters about its own internals. What matters is checked afterwards.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            folded.half() if half else folded,
            (example,),
            input_names=["pixels"],
            output_names=names,
            dynamic_shapes=({0: "batch", 1: "height", 2: "width"},),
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
