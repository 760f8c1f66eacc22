"""int8: put quantise and dequantise pairs where runtimes fuse them into integer kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from rpt_runtime.pictures import Pixels

# x86 without VNNI adds two byte products in 16 bits. With 7-bit weights that cannot overflow.
WEIGHT_LIMIT, GPU_WEIGHT_LIMIT = 63, 127
# Of each picture's activations, this share must fit. Clipping more costs more than it buys.
KEPT = 0.999999

Run = Callable[[Pixels], Mapping[str, NDArray[np.float32]]]


def quantise(
    model: onnx.ModelProto,
    pictures: Iterable[Pixels],
    load: Callable[[onnx.ModelProto], Run],
    for_tensorrt: bool = False,
) -> onnx.ModelProto:
    """Return an int8 copy of an fp32 graph. `load` makes a graph runnable, to calibrate it.

    TensorRT takes signed integers only, so for it the first layer stays in fp32.
    """
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    nodes = list(model.graph.node)
    cast = next(node for node in nodes if node.op_type == "Cast" and node.input[0] == "pixels")
    scaling = next(node for node in nodes if cast.output[0] in node.input)
    transposed = next(node for node in nodes if scaling.output[0] in node.input).output[0]
    computed = {node.output[0] for node in nodes} - {transposed}
    names = [node.input[0] for node in nodes if node.op_type in ("Conv", "Resize")]
    if not for_tensorrt:
        # ONNX Runtime runs a convolution in integers only if its result is quantised too.
        convolved = {node.output[0] for node in nodes if node.op_type == "Conv"}
        terms = [name for node in nodes if node.op_type == "Add" for name in node.input]
        names += [name for name in terms if name in convolved]
    limits = _calibrate(model, [n for n in dict.fromkeys(names) if n in computed], pictures, load)
    unsigned = {node.output[0] for node in nodes if node.op_type == "Relu" and not for_tensorrt}
    # On ARM, ONNX Runtime also needs a convolution's input and result to be of one type.
    signed_zero = np.int8(0) if for_tensorrt else np.uint8(128)
    weight_limit = GPU_WEIGHT_LIMIT if for_tensorrt else WEIGHT_LIMIT
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    graph.ClearField("node")

    def constant(name: str, value: NDArray[np.generic]) -> str:
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def steps(name: str, scale: NDArray[np.floating] | float, zero: np.integer) -> list[str]:
        return [
            constant(f"{name}.scale", np.asarray(scale, np.float32)),
            constant(f"{name}.zero", np.full(np.shape(scale), zero)),
        ]

    def add(op: str, inputs: list[str], output: str, **attributes: object) -> None:
        graph.node.append(helper.make_node(op, inputs, [output], **attributes))  # type: ignore[arg-type]

    if not for_tensorrt:
        # The pixels are bytes already, so dequantising them replaces the cast and the scaling.
        step = steps("pixels", 1 / 255, np.uint8(0))
        add("DequantizeLinear", ["pixels", *step], scaling.output[0])
        nodes = [node for node in nodes if node is not cast and node is not scaling]
    for original in nodes:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        output = node.output[0]
        stored = node.op_type == "Conv" and node.input[1] in weights
        if stored and (node.input[0] in limits or not for_tensorrt):
            name, kernel = node.input[1], weights[node.input[1]]
            scale = np.maximum(np.abs(kernel).max((1, 2, 3)), 1e-8) / weight_limit
            whole = round_filters(kernel / scale[:, None, None, None]).astype(np.int8)
            inputs = [constant(f"{name}.int8", whole), *steps(name, scale, np.int8(0))]
            node.input[1] = f"{name}.real"
            add("DequantizeLinear", inputs, node.input[1], axis=0)
        if output not in limits:
            graph.node.append(node)
            continue
        node.output[0] = f"{output}.exact"
        graph.node.append(node)
        zero = np.uint8(0) if output in unsigned else signed_zero
        step = steps(output, limits[output] / (np.iinfo(zero.dtype).max - int(zero)), zero)
        add("QuantizeLinear", [node.output[0], *step], f"{output}.int8")
        add("DequantizeLinear", [f"{output}.int8", *step], output)

    _drop_unused(graph)
    return result


def round_filters(kernel: NDArray[np.float32]) -> NDArray[np.float32]:
    """Round each weight up or down so that each filter on an input channel keeps its sum.

    Neighbouring activations are alike, so errors that cancel in a filter cancel in its result.
    """
    filters = kernel.reshape(*kernel.shape[:2], -1)
    floors = np.floor(filters)
    remainders = filters - floors
    ranks = np.argsort(-remainders).argsort()
    raised = ranks < np.rint(remainders.sum(-1, keepdims=True))
    return np.asarray(floors + raised).reshape(kernel.shape)


def is_quantised(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "DequantizeLinear" for node in model.graph.node)


def dequantise(model: onnx.ModelProto) -> onnx.ModelProto:
    """Undo `quantise`, but for the rounding of the weights."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    graph.ClearField("node")
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    exact: dict[str, str] = {}
    for original in model.graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        node.input[:] = [exact.get(name, name) for name in node.input]
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            graph.node.append(node)
        elif node.input[0] == "pixels":
            real = "pixels.cast"
            graph.node.append(
                helper.make_node("Cast", ["pixels"], [real], to=onnx.TensorProto.FLOAT)
            )
            graph.initializer.append(
                numpy_helper.from_array(constants[node.input[1]], "pixels.step")
            )
            graph.node.append(helper.make_node("Mul", [real, "pixels.step"], node.output))
        elif node.input[0] in constants:
            kernel = constants[node.input[0]] * constants[node.input[1]][:, None, None, None]
            graph.initializer.append(numpy_helper.from_array(kernel, node.output[0]))
        else:
            exact[node.output[0]] = node.input[0]
    _drop_unused(graph)
    return result


def _drop_unused(graph: onnx.GraphProto) -> None:
    used = {name for node in graph.node for name in node.input}
    needed = [each for each in graph.initializer if each.name in used]
    graph.ClearField("initializer")
    graph.initializer.extend(needed)


def _calibrate(
    model: onnx.ModelProto,
    names: list[str],
    pictures: Iterable[Pixels],
    load: Callable[[onnx.ModelProto], Run],
) -> dict[str, float]:
    """The magnitude that each named tensor's integers must reach."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names
    )
    run = load(probe)
    seen = []
    for pixels in pictures:
        tensors = run(pixels[None])
        seen.append([np.quantile(np.abs(tensors[name]), KEPT) for name in names])
    limits = np.maximum(np.max(seen, axis=0), 1e-6)
    return dict(zip(names, limits.tolist(), strict=True))
