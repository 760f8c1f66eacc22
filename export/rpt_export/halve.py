"""fp16: an ONNX graph that computes in half precision, except where sums need more."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# For each operator that stays in fp32, how many of its inputs are real numbers.
EXACT = {"LayerNormalization": 3, "Softmax": 1, "ReduceL2": 1, "ReduceMean": 1, "ReduceSum": 1}


def is_half(model: onnx.ModelProto) -> bool:
    return any(each.data_type == TensorProto.FLOAT16 for each in model.graph.initializer)


def halve(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return an fp16 copy of an fp32 graph. Its outputs stay fp32."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    graph.ClearField("node")
    scales = {
        name for node in model.graph.node if node.op_type == "Resize" for name in node.input[1:]
    }
    for tensor in graph.initializer:
        if tensor.name not in scales:
            _halve_tensor(tensor)
    renamed = {each.name: f"{each.name}.half" for each in graph.output}

    def cast(name: str, to: int, output: str) -> str:
        graph.node.append(helper.make_node("Cast", [name], [output], to=to))
        return output

    for original in model.graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
            elif attribute.HasField("t") and node.output[0] not in scales:
                _halve_tensor(attribute.t)
        if node.op_type not in EXACT:
            graph.node.append(node)
            continue
        output = node.output[0]
        for i, name in enumerate(node.input[: EXACT[node.op_type]]):
            node.input[i] = cast(name, TensorProto.FLOAT, f"{output}.in{i}")
        node.output[0] = f"{output}.exact"
        graph.node.append(node)
        cast(node.output[0], TensorProto.FLOAT16, output)
    for name, half in renamed.items():
        cast(half, TensorProto.FLOAT, name)
    return result


def _halve_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT:
        values, limits = numpy_helper.to_array(tensor), np.finfo(np.float16)
        values = np.where(np.isfinite(values), values.clip(limits.min, limits.max), values)
        if values.size == 1 and 0 < values.item() < limits.tiny:  # it guards a division
            values = np.full_like(values, limits.tiny)
        tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), tensor.name))
