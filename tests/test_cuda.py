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
from rpt_runtime.backends.batching import BATCH, Batcher, CudnnBatcher
from rpt_runtime.backends.onnx_runtime import SESSIONS, SHAPES, import_onnxruntime
from rpt_runtime.backends.opening import BUNDLED
from rpt_runtime.backends.per_shape import GRAPH_AFTER

CUDA = "CUDAExecutionProvider"


class Held:
    """A network whose first run lasts until the test lets it go. It fails on the value 13."""

    name, settings = "held", None

    def __init__(self):
        self.go, self.batches, self.threads = threading.Event(), [], set()

    def __call__(self, batch):
        self.batches.append(batch.shape[:2])
        self.threads.add(threading.get_ident())
        assert self.go.wait(60)
        if (batch == 13).any():
            raise RptError("unlucky")
        return {"probability": batch[:, None, :, :, 0] * 2}


def queued(values, heights, batcher=None):
    batcher = batcher or Batcher(Held(), 3)
    network = batcher._backend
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


def test_cudnn_gets_full_batches_or_single_pictures_on_one_thread():
    heights = [2, *[4] * (BATCH + 2), 8, 8]
    calls, batches = queued(range(len(heights)), heights, CudnnBatcher(network := Held()))
    assert sorted(batches) == [(1, 2), (1, 4), (1, 4), (1, 8), (1, 8), (BATCH, 4)]
    assert [call.result()["probability"].max() / 2 for call in calls] == [*range(len(heights))]
    assert len(network.threads) == 1


@pytest.fixture
def gpu_build(monkeypatch):
    """ONNX Runtime as its GPU build behaves: it lists CUDA, whether or not that will load."""
    onnxruntime, state = import_onnxruntime(), {"loads": True, "error": None, "shapes": {}}

    class Session(onnxruntime.InferenceSession):
        def set_providers(self, providers):
            state["options"], state["fallback"] = providers[0][1], self._enable_fallback

        def get_providers(self):
            return [CUDA] * (state["loads"] and "options" in state) + ["CPUExecutionProvider"]

        def run(self, names, inputs):
            state["shapes"].setdefault(self, set()).add(inputs["pixels"].shape)
            if state["error"]:
                raise RuntimeError(state["error"])
            return super().run(names, inputs)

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


def test_mixed_sizes_share_few_shapes_and_no_session_gets_too_many(gpu_build):
    detector = Detector(device="cuda", scale=1)
    for height in range(100, 1000, 200):
        for width in range(100, 700, 100):
            detector(np.zeros((height, width, 3), np.uint8))
    shapes = 4 * 3 + 1  # one is from the check at the start
    assert [len(each) for each in gpu_build["shapes"].values()] == [SHAPES, shapes - SHAPES]
    for width in range(32, 1500, 32):
        detector.backend(np.zeros((1, 32, width, 3), np.uint8))
    assert len(gpu_build["shapes"]) == SESSIONS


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
