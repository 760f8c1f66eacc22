"""How a backend spends its compiling and its cores."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from drawn import page

from rpt_export.quantise import dequantise
from rpt_runtime.backends import openvino_cpu
from rpt_runtime.backends.opening import BUNDLED, installed_backends, open_onnx
from rpt_runtime.backends.per_shape import PerShape

needs_openvino = pytest.mark.skipif("openvino" not in installed_backends(), reason="no OpenVINO")


def made_for(shapes, after=5, kept=2):
    per_shape, made = PerShape(after, kept), []
    for shape in shapes:
        per_shape.get((shape,), lambda shape: made.append(*shape))
    return made


def test_a_shape_that_keeps_coming_is_made_once():
    assert made_for([1] * 4) == []
    assert made_for([1] * 5) == [1]
    assert made_for(each for other in range(100, 200) for each in (1, 2, other)) == [1, 2]


def test_a_long_stream_of_mixed_shapes_makes_none():
    assert made_for(np.random.default_rng(0).integers(0, 80, 4000).tolist(), after=8) == []


def test_a_shape_in_use_outlasts_those_that_were_made_after_it():
    assert made_for([1, 2] * 5 + [1, 3] * 5 + [1, 4] * 5) == [1, 2, 3, 4]


@pytest.fixture
def on_streams(monkeypatch):
    """The shape of each run on one of two streams."""
    shapes, run = [], openvino_cpu._on_a_free_stream

    def noting(compiled, batch):
        shapes.append(batch.shape)
        return run(compiled, batch)

    monkeypatch.setattr(openvino_cpu, "_on_a_free_stream", noting)
    monkeypatch.setattr(openvino_cpu, "STREAMS_AFTER", 1)
    return shapes


def at_once(backend, batches):
    """No call goes on until all of them have begun."""
    turn, begun = backend._turn, threading.Barrier(len(batches))

    class Gate:
        def __enter__(self):
            begun.wait(60)
            turn.acquire()

        def __exit__(self, *_):
            turn.release()

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(batches)) as pool:
        patch.setattr(backend, "_turn", Gate())
        return list(pool.map(backend, batches))


@needs_openvino
@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("fixed_after", [1, 10**9])
def test_calls_that_overlap_share_the_cores_and_get_the_maps_of_a_lone_call(
    on_streams, monkeypatch, precision, fixed_after
):
    monkeypatch.setattr(openvino_cpu, "FIXED_AFTER", fixed_after)
    model = onnx.load(BUNDLED) if precision == "int8" else dequantise(onnx.load(BUNDLED))
    backend = open_onnx(model.SerializeToString(), "model", "openvino", threads=2)
    if backend._one_stream.result().threads < 2:
        pytest.skip("needs two cores")
    batches = [page(320 + 64 * (i % 2), 160, 20, seed=i)[0][None] for i in range(6)]
    alone = list(map(backend, batches))
    assert not on_streams
    rounding = 0 if precision == "int8" else 1e-4
    for maps, expected in zip(at_once(backend, batches), alone, strict=True):
        for name in expected:
            np.testing.assert_allclose(maps[name], expected[name], rtol=0, atol=rounding)
    assert (crowded := len(on_streams))
    backend(batches[0])
    assert len(on_streams) == crowded


@needs_openvino
def test_one_thread_is_never_made_two_streams(on_streams):
    backend = open_onnx(BUNDLED.read_bytes(), "model", "openvino", threads=1)
    at_once(backend, [np.zeros((1, 64, 64, 3), np.uint8)] * 4)
    assert not on_streams
