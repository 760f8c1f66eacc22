"""Batching in front of a GPU, ONNX Runtime on CUDA, and a checkpoint on CUDA."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from drawn import iou_f, page
from gpus import REAL_GPU, without_gpu

from rpt import checkpoint
from rpt_runtime import Detector, InputError, RptError
from rpt_runtime.backends import opening
from rpt_runtime.backends.batching import Batcher
from rpt_runtime.backends.onnx_runtime import import_onnxruntime
from rpt_runtime.backends.opening import BUNDLED
from rpt_runtime.backends.per_shape import GRAPH_AFTER

CUDA = "CUDAExecutionProvider"


class Held:
    """A network whose first run lasts until the test lets it go. It fails on the value 13."""

    name, settings = "held", None

    def __init__(self):
        self.go, self.batches = threading.Event(), []

    def __call__(self, batch):
        self.batches.append(batch.shape[:2])
        assert self.go.wait(60)
        if (batch == 13).any():
            raise RptError("unlucky")
        return {"probability": batch[:, None, :, :, 0] * 2}


def queued(values, heights):
    batcher = Batcher(network := Held(), 3)
    with ThreadPoolExecutor(len(values)) as pool:
        calls = []
        for value, height in zip(values, heights, strict=True):
            calls.append(pool.submit(batcher, np.full((1, height, 2, 3), value, np.uint8)))
            while len(batcher._waiting) < len(calls) or not network.batches:
                time.sleep(0.001)
        network.go.set()
    return calls, network.batches


def test_waiting_calls_of_one_size_run_together_and_get_their_own_maps():
    heights = [4, 4, 8, 4, 4, 8, 4]
    calls, batches = queued(range(7), heights)
    assert sorted(batches) == [(1, 4), (1, 4), (2, 8), (3, 4)]
    for value, (call, height) in enumerate(zip(calls, heights, strict=True)):
        assert np.array_equal(call.result()["probability"], np.full((1, 1, height, 2), 2 * value))


def test_a_failed_batch_leaves_no_call_hanging():
    calls, _ = queued([1, 13, 2], [4, 4, 4])
    assert calls[0].result() and str(calls[1].exception()) == "unlucky" and calls[2].done()


@pytest.fixture
def gpu_build(monkeypatch):
    """ONNX Runtime as its GPU build behaves: it lists CUDA, whether or not that will load."""
    onnxruntime, state = import_onnxruntime(), {"loads": True, "error": None}

    class Session(onnxruntime.InferenceSession):
        def set_providers(self, providers):
            state["options"], state["fallback"] = providers[0][1], self._enable_fallback

        def get_providers(self):
            return [CUDA] * (state["loads"] and "options" in state) + ["CPUExecutionProvider"]

        def run(self, *arguments):
            if state["error"]:
                raise RuntimeError(state["error"])
            return super().run(*arguments)

    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [CUDA, "CPUExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(opening, "_has_cuda_extra", lambda: True)
    return state


def test_cuda_has_no_slow_search_and_no_way_back_to_the_cpu(gpu_build):
    detector = Detector(device="cuda:1")
    assert gpu_build["options"] == {"device_id": 1, "cudnn_conv_algo_search": "HEURISTIC"}
    assert gpu_build["fallback"] is False
    assert Detector().backend.name == detector.backend.name == "onnxruntime-cuda"
    gpu_build["error"] = "bfc_arena.cc:376 Failed to allocate memory for requested buffer"
    with pytest.raises(RptError, match="GPU is out of memory"):
        detector(page(64, 64, 16)[0])


def test_when_cuda_does_not_load_only_auto_takes_the_cpu(gpu_build, tmp_path):
    gpu_build["loads"] = False
    with pytest.raises(RptError, match="cannot use cuda:0"):
        Detector(device="cuda")
    assert "cuda" not in Detector().backend.name
    (tmp_path / "m.onnx").write_bytes(BUNDLED.read_bytes()[:1000])
    with pytest.raises(InputError, match="not an ONNX model"):
        Detector(tmp_path / "m.onnx", device="cuda")


@without_gpu
@pytest.mark.parametrize(
    ("options", "missing"),
    [
        ({}, "onnxruntime-gpu|cannot use cuda"),
        ({"backend": "openvino"}, "OpenVINO does not run on cuda"),
        ({"engine": checkpoint.BUNDLED}, "PyTorch .* finds no GPU"),
    ],
)
def test_cuda_is_never_the_cpu_in_silence(options, missing):
    with pytest.raises(RptError, match=missing):
        Detector(device="cuda", **options)
    with pytest.raises(ValueError, match="device must be"):
        Detector(device="gpu", **options)


@pytest.mark.parametrize(
    "engine",
    [pytest.param(path, marks=REAL_GPU, id=path.name) for path in (BUNDLED, checkpoint.BUNDLED)],
)
def test_the_bundled_model_on_a_gpu(engine):
    if engine == BUNDLED and not opening._has_cuda_extra():
        pytest.skip("needs onnxruntime-gpu")
    detector = Detector(engine, device="cuda")
    pages = [page(400, 300, 20, seed) for seed in range(4 * GRAPH_AFTER)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(detector, [pixels for pixels, _ in pages])
        assert (
            min(iou_f(words, found) for (_, words), found in zip(pages, results, strict=True)) > 95
        )
