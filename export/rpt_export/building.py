"""From an ONNX graph to TensorRT's plan. The precision is the graph's own."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from rpt_runtime.backends.tensorrt_library import RTX, Library
from rpt_runtime.files import atomic
from rpt_runtime.tiling import round_up

# The compute capabilities that one engine from TensorRT-RTX serves unless it is told otherwise.
PORTABLE = {(8, 6), (8, 9), (12, 0)}


@dataclass(frozen=True)
class Sizes:
    """The inputs that an engine takes. It is tuned for one picture of the usual size."""

    min_side: int
    max_side: int
    usual_width: int
    usual_height: int
    batch: int

    def profile(self, stride: int) -> list[tuple[int, int, int, int]]:
        """The smallest, the usual and the largest shape."""
        low, high = round_up(self.min_side, stride), round_up(self.max_side, stride)
        height, width = (
            min(max(round_up(side, stride), low), high)
            for side in (self.usual_height, self.usual_width)
        )
        return [(1, low, low, 3), (1, height, width, 3), (self.batch, high, high, 3)]


def build_plan(
    library: Library,
    graph: bytes,
    profile: list[tuple[int, int, int, int]],
    timing_cache: Path | None,
    portable: bool,
) -> bytes:
    trt = library.module
    library.forget_errors()
    builder = trt.Builder(library.logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, library.logger)
    if not parser.parse(graph):
        raise library.failure("the graph cannot be read")
    options, shapes = builder.create_builder_config(), builder.create_optimization_profile()
    shapes.set_shape("pixels", *profile)
    options.add_optimization_profile(shapes)
    if library.name == RTX:  # it times nothing while it builds
        timing_cache = None
        if not portable:
            options.num_compute_capabilities = 1
            options.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
    if timing_cache:
        known = timing_cache.read_bytes() if timing_cache.exists() else b""
        cache = options.create_timing_cache(known)
        if cache is None or not options.set_timing_cache(cache, False):
            raise library.failure(f"{timing_cache}: not a timing cache of this GPU and TensorRT")
    plan = builder.build_serialized_network(network, options)
    if plan is None:
        raise library.failure("the engine could not be built")
    if timing_cache:
        with atomic(timing_cache) as draft:
            draft.write_bytes(bytes(options.get_timing_cache().serialize()))
    return bytes(plan)
