"""Engines: run on stand-ins for both libraries, and on the real one where there is a GPU."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import nvidia_stand_in
import onnx
import pytest
from drawn import iou_f, one_line, page
from gpus import REAL_GPU, can_build, without_gpu
from PIL import Image
from typer.testing import CliRunner

from rpt_export import engine as exporting
from rpt_export.cli import app as export
from rpt_export.halve import halve
from rpt_export.quantise import dequantise
from rpt_runtime import Detector, RptError, detect_all
from rpt_runtime.backends import cuda, tensorrt_gpu
from rpt_runtime.backends.engine_file import EngineFile
from rpt_runtime.backends.opening import BUNDLED
from rpt_runtime.backends.per_shape import GRAPH_AFTER, GRAPHS
from rpt_runtime.backends.tensorrt_gpu import TensorRtBackend
from rpt_runtime.backends.tensorrt_library import RTX, STANDARD, Library
from rpt_runtime.cli import app as detect

anywhere = pytest.mark.parametrize(
    "driver", [STANDARD, RTX, pytest.param("real", marks=[*REAL_GPU, can_build])], indirect=True
)
standard = pytest.mark.parametrize("driver", [STANDARD], indirect=True)


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def install(monkeypatch, driver, name, version):
    library = Library(name, nvidia_stand_in.tensorrt(driver, version, name == RTX))
    for module in (exporting, tensorrt_gpu):
        monkeypatch.setattr(module, "find_library", lambda preferred=None: library)


@pytest.fixture
def driver(request, monkeypatch):
    """After each test, nothing may have been misused or be left on the stand-in."""
    if request.param == "real":
        yield None
        return
    driver = nvidia_stand_in.Driver()
    monkeypatch.setattr(cuda, "import_driver", lambda: driver)
    install(monkeypatch, driver, request.param, "10.3.0" if request.param == STANDARD else "1.7.1")
    yield driver
    gc.collect()
    assert (driver.faults, driver.held, driver.retained, len(driver.users)) == ([], {}, 0, 0)


@pytest.fixture
def engine(driver, tmp_path):
    options = ["--min-side", 60, "--max-side", 512, "--batch", 2, "--precision", "fp32"]
    result = run(export, "trt", "bundled", "--output", tmp_path / "m.trt", *options)
    if driver is None and "does not run on this kind of GPU" in result.stderr:
        pytest.skip("needs tensorrt, as tensorrt-rtx does not run on this GPU")
    assert result.exit_code == 0 and "on the GPU, it differs" in result.stderr, result.output
    return tmp_path / "m.trt"


@anywhere
def test_pictures_outside_the_range_are_fitted_into_it(driver, engine):
    detector = Detector(engine)
    assert (detector.settings.min_side, detector.settings.max_side) == (64, 512)
    for width, height in [(900, 30), (300, 200), (1100, 600)]:
        pixels, words = page(width, height, 16, leading=3)
        assert iou_f(words, detector(pixels)) > 95


@anywhere
def test_a_graph_reads_new_pixels_and_outlives_other_shapes(driver, engine):
    backend = TensorRtBackend(engine.read_bytes(), "m.trt")
    shapes = [(1 + i % 2, 64, 64 + 32 * i) for i in range(GRAPHS + 2)]
    batches = [
        np.stack([page(width, height, 16, seed + i)[0] for i in range(count)])
        for count, height, width in shapes
        for seed in (0, 5)
    ]
    first = [backend(batch)["probability"] for batch in batches]
    for _ in range(GRAPH_AFTER // 2 + 1):
        for batch, expected in zip(batches, first, strict=True):
            np.testing.assert_allclose(backend(batch)["probability"], expected, atol=0.01)
    with pytest.raises(RptError, match="does not take pixels of shape"):
        backend(np.zeros((3, 512, 512, 3), np.uint8))
    backend.close()
    with pytest.raises(ValueError, match="closed"):
        backend(batches[0])


@anywhere
def test_threads_and_jobs_get_each_picture_its_own_result(driver, engine, tmp_path):
    detector, pictures = Detector(engine), [page(160, 96, 16, seed)[0] for seed in range(16)]
    for index, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(tmp_path / f"{index:02}.png")
    alone = [detector(pixels).boxes for pixels in pictures]
    with ThreadPoolExecutor(8) as pool:
        for results in (pool.map(detector, pictures), detect_all(tmp_path, detector)):
            for found, expected in zip(results, alone, strict=True):
                np.testing.assert_allclose(found.boxes, expected, atol=0.6)


@standard
@pytest.mark.parametrize("capturable", [True, False])
def test_a_repeated_shape_allocates_nothing_and_launches_its_graph(driver, engine, capturable):
    driver.capturable = capturable
    backend, batch = TensorRtBackend(engine.read_bytes(), ""), page(96, 64, 16)[0][None]
    driver.calls.clear()
    for _ in range(GRAPH_AFTER + 1):
        backend(batch)
    assert driver.calls[:4] == ["upload", "execute", "download", "download"]
    assert driver.calls[-6:] == [
        "upload",
        "launch" if capturable else "execute",
        *["download"] * 3,
        "wait",
    ]
    assert "allocate" not in driver.calls and driver.calls.count("capture") == 1


@pytest.mark.parametrize("driver", [RTX], indirect=True)
def test_a_gpu_that_rtx_lacks_is_not_told_to_build_again(driver, engine):
    driver.gpu = "H200"
    one_line(run(detect, "a.jpg", "--engine", engine), "this kind of GPU", "'.[tensorrt]'")


@standard
def test_an_engine_from_elsewhere_gets_one_line(driver, engine, monkeypatch):
    driver.gpu = "Orin"
    one_line(
        run(detect, "a.jpg", "--engine", engine), "m.trt", "RTX 4090", "Orin", "build it again"
    )
    install(monkeypatch, driver, STANDARD, "11.0.1")
    one_line(run(detect, "a.jpg", "--engine", engine), "TensorRT 10.3.0", "TensorRT 11.0.1")
    install(monkeypatch, driver, RTX, "1.7.1")
    one_line(run(detect, "a.jpg", "--engine", engine), "TensorRT 10.3.0", "TensorRT-RTX 1.7.1")
    with pytest.raises(RptError, match=r"too old; install 10\.3"):
        install(monkeypatch, driver, STANDARD, "8.6.1")


@pytest.mark.parametrize("driver", [RTX], indirect=True)
def test_an_rtx_engine_is_portable_unless_its_own_gpu_would_be_left_out(driver, engine):
    driver.gpu = "RTX 3090"
    TensorRtBackend(engine.read_bytes(), "m.trt").close()
    driver.gpu = "RTX 2080"
    result = run(export, "trt", "bundled", "--output", engine, "--max-side", 512)
    assert result.exit_code == 0, result.output
    driver.gpu = "RTX 3090"
    one_line(run(detect, "a.jpg", "--engine", engine), "RTX 2080", "RTX 3090", "build it again")


@anywhere
def test_a_broken_engine_or_a_wrong_device_gets_one_line(driver, engine):
    whole = engine.read_bytes()
    one_line(run(detect, "a.jpg", "--engine", engine, "--device", "cpu"), "GPU only")
    one_line(run(detect, "a.jpg", "--engine", engine, "--device", "cuda:99"), "no GPU cuda:99")
    for content, cause in [
        (whole[:-1], "is cut off"),
        (whole[:40], "header is cut off"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "is damaged"),
        (whole[whole.index(b"}\n") + 2 :], "not an engine from rpt-export"),
    ]:
        engine.write_bytes(content)
        one_line(run(detect, "a.jpg", "--engine", engine), "m.trt", cause)


@standard
@pytest.mark.parametrize("spare", [-1, 1_700_000], ids=["for the weights", "for a buffer"])
def test_too_little_memory_gets_one_line_and_leaks_nothing(driver, engine, spare):
    driver.room = spare if spare < 0 else engine.stat().st_size + spare
    one_line(run(detect, "a.jpg", "--engine", engine), "out of memory")


@standard
def test_a_wrong_engine_is_not_written(driver, tmp_path, monkeypatch):
    build = exporting.build_plan

    def spoilt(library, graph, *arguments):
        model = onnx.load_from_string(graph)
        next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "Tanh"
        return build(library, model.SerializeToString(), *arguments)

    monkeypatch.setattr(exporting, "build_plan", spoilt)
    one_line(run(export, "trt", "bundled", "--output", tmp_path / "m.trt"), "differs", "tensorrt")
    assert list(tmp_path.iterdir()) == []


@standard
def test_the_timing_cache_grows_and_another_file_is_left_alone(driver, tmp_path):
    cache = tmp_path / "timings"
    arguments = ["trt", "bundled", "--output", tmp_path / "m.trt", "--timing-cache", cache]
    for expected in (b"t", b"tt"):
        assert run(export, *arguments, "--max-side", 512).exit_code == 0
        assert cache.read_bytes() == expected
    cache.write_bytes(b"my notes")
    one_line(run(export, *arguments), "timings: not a timing cache")
    assert cache.read_bytes() == b"my notes"


@standard
def test_bad_input_gets_one_line(driver, tmp_path):
    onnx.save(halve(dequantise(onnx.load(BUNDLED))), half := tmp_path / "half.onnx")
    one_line(run(export, "trt", half, "--precision", "int8"), "half.onnx: is in fp16")
    one_line(run(export, "trt", half, "--prompt", "cat"), "folded already")
    one_line(run(export, "trt", half, "--output", half), "must end in .trt")
    one_line(run(export, "trt", tmp_path / "no.onnx"), "no.onnx: no such file")
    assert list(tmp_path.iterdir()) == [half]


@can_build
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_nvidias_builder_takes_edge_without_pytorch(precision, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from rpt_export.cli import app; app()"
    arguments = ["trt", "bundled", "--precision", precision]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert ("NOT run or checked" in done.stderr) != ("on the GPU, it differs" in done.stderr)
    file = EngineFile.from_bytes((tmp_path / "bundled.trt").read_bytes(), "")
    assert file.settings == replace(Detector().settings, min_side=32, max_side=1536)
    assert len(file.plan) > 1e6


@without_gpu
def test_without_a_gpu_the_error_names_what_is_missing(tmp_path):
    file = EngineFile(Detector().settings, RTX, "1.7", None, b"plan")
    (tmp_path / "m.trt").write_bytes(file.to_bytes())
    with pytest.raises(RptError, match=r"no NVIDIA driver|is not installed"):
        Detector(tmp_path / "m.trt")
