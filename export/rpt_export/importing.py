"""Someone else's DB-style ONNX file, wrapped so that it takes pixels and holds its settings."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from rpt.synth.resources import Resources
from rpt_export.samples import check_batches
from rpt_runtime.backends.opening import open_onnx, read_model
from rpt_runtime.detector import check_maps
from rpt_runtime.errors import InputError, blaming
from rpt_runtime.files import atomic
from rpt_runtime.settings import METADATA_KEY, Settings


@dataclass(frozen=True)
class Expects:
    """The network takes (pixel / 255 - mean) / deviation, with both in its own channel order."""

    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]
    bgr: bool
    gives_logits: bool = False

    def __post_init__(self) -> None:
        if not (np.isfinite([self.mean, self.deviation]).all() and min(self.deviation) > 0):
            raise ValueError("the mean must be finite, and the deviation above 0")


def import_onnx(source: Path, output: Path, expects: Expects, settings: Settings) -> None:
    """Write `output`, unless the wrapped network fails to find text in generated pictures."""
    if output.suffix.lower() != ".onnx" or output.resolve() == source.resolve():
        raise InputError(output, "the output must end in .onnx, and not be the source")
    with blaming(source, "not an ONNX model, or a damaged one"):
        model = onnx.load_from_string(read_model(source))
    content = _wrapped(model, source, expects, settings).SerializeToString()

    backend = open_onnx(content, str(source))
    check_maps(backend, source)
    with blaming(source, "its network does not take pictures of any size"):
        pictures = [
            one[None] for batch in check_batches(Resources.built_in(), settings) for one in batch
        ]
        maps = np.concatenate([backend(each)["probability"].ravel() for each in pictures])
    if not -1e-3 <= maps.min() <= maps.max() <= 1 + 1e-3:
        raise InputError(source, "its map is not within 0 and 1; if it has logits, add --logits")
    if not 0 < (maps > settings.threshold).mean() < 0.9:
        raise InputError(source, "it does not tell text from background; check --mean and --std")
    with atomic(output) as draft:
        draft.write_bytes(content)


def _wrapped(
    model: onnx.ModelProto, source: Path, expects: Expects, settings: Settings
) -> onnx.ModelProto:
    if any(each.key == METADATA_KEY for each in model.metadata_props):
        raise InputError(source, "is an RPT model already")
    if any(each.data_location == TensorProto.EXTERNAL for each in model.graph.initializer):
        raise InputError(source, "keeps its weights in other files; save it as one file")
    # A prefix keeps the network's own names apart from ours.
    graph = onnx.compose.add_prefix_graph(model.graph, "imported/")
    constants = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]
    shapes = [[d.dim_value for d in each.type.tensor_type.shape.dim] for each in inputs]
    floats = all(each.type.tensor_type.elem_type == TensorProto.FLOAT for each in inputs)
    if len(shapes) != 1 or shapes[0][1:2] != [3] or len(shapes[0]) != 4 or not floats:
        raise InputError(source, "expected one float32 input [batch, 3, height, width]")
    if max(shapes[0][2:]) > 0:
        raise InputError(source, "takes one size only; export it with a dynamic height and width")

    # A 1 x 1 convolution orders and normalises the channels at once, and runtimes fuse it.
    deviation, order = np.array(expects.deviation), np.eye(3)[:: -1 if expects.bgr else 1]
    weights = {
        "normalise.step": np.array(1 / 255),
        "normalise.weight": (order / deviation[:, None])[..., None, None],
        "normalise.bias": -np.array(expects.mean) / deviation,
    }
    before = [
        helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["floats", "normalise.step"], ["shares"]),
        helper.make_node("Transpose", ["shares"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "Conv", ["planes", "normalise.weight", "normalise.bias"], [inputs[0].name]
        ),
    ]
    last = "Sigmoid" if expects.gives_logits else "Identity"
    after = helper.make_node(last, [graph.output[0].name], ["probability"])
    batch = shapes[0][0] if shapes[0][0] > 0 else "batch"
    wrapped = helper.make_graph(
        [*before, *graph.node, after],
        graph.name or "imported",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [batch, "height", "width", 3])],
        [helper.make_tensor_value_info("probability", TensorProto.FLOAT, [batch, 1, "h", "w"])],
        [
            *graph.initializer,
            *(numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()),
        ],
    )
    result = helper.make_model(
        wrapped, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4)
    )
    helper.set_model_props(result, {METADATA_KEY: settings.to_metadata()})
    return result
