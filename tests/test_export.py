"""The round trip: train on drawn pages, export, and detect a page that was never seen."""

import json

import numpy as np
import onnx
import pytest
from drawn import iou_f, one_line, page
from PIL import Image
from typer.testing import CliRunner

from rpt.training.cli import app as train
from rpt_export import onnx_file
from rpt_export.cli import app
from rpt_export.quantise import round_filters
from rpt_export.tracing import trace
from rpt_runtime import Detector
from rpt_runtime.backends.onnx_runtime import import_onnxruntime
from rpt_runtime.backends.opening import installed_backends
from rpt_runtime.cli import app as detect


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


@pytest.fixture(scope="module")
def checkpoint(tiny, labelled, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    config = out / "config.toml"
    config.write_text(tiny.read_text() + "[detect]\nmin_score = 0.61")
    result = run(train, config, "--data", labelled, "--out", out, "--epochs", 110)
    assert result.exit_code == 0, result.output
    return out / "best.pth"


@pytest.fixture(scope="module", params=["fp32", "fp16", "int8"])
def exported(request, checkpoint):
    path = checkpoint.with_name(f"{request.param}.onnx")
    result = run(app, "onnx", checkpoint, "--precision", request.param, "--output", path)
    assert result.exit_code == 0, result.output
    return path


@pytest.mark.parametrize("backend", installed_backends())
def test_an_export_finds_what_its_checkpoint_does(checkpoint, exported, backend):
    pixels, words = page(410, 290, 19, seed=1000)
    detector = Detector(exported, backend=backend, scale=1)
    assert detector.settings.min_score == 0.61
    found, original = detector(pixels), Detector(checkpoint, scale=1)(pixels)
    assert iou_f(words, found) > 85
    assert iou_f(words, found) == pytest.approx(iou_f(words, original), abs=5)


def test_the_command_takes_an_export(exported, tmp_path):
    pixels, words = page(300, 200, 19, seed=1001)
    Image.fromarray(pixels).save(tmp_path / "page.png")
    record = json.loads(run(detect, tmp_path / "page.png", "--engine", exported).stdout)
    assert len(record["detections"]) == pytest.approx(len(words), abs=3)


def test_the_file_is_folded_has_its_precision_and_names_no_path(exported):
    graph = onnx.load(exported).graph
    kinds = [node.op_type for node in graph.node]
    assert "BatchNormalization" not in kinds
    assert kinds.count("Add") == kinds.count("Resize") == 3  # the pyramid's sums, and no shortcut
    kernels = [onnx.numpy_helper.to_array(t) for t in graph.initializer if len(t.dims) == 4]
    expected = {"fp32": np.float32, "fp16": np.float16, "int8": np.int8}[exported.stem]
    assert {kernel.dtype.type for kernel in kernels} == {expected}
    # Two products of a byte and a weight must fit in 16 bits, for x86 without VNNI.
    assert 2 * 255 * max(float(np.abs(kernel).max()) for kernel in kernels) < 2**15
    assert b".py" not in exported.read_bytes()


@pytest.mark.parametrize("side", [1, 3, 7])
def test_rounding_keeps_each_filters_sum_and_the_weights_limit(side):
    rng = np.random.default_rng(side)
    kernel = rng.normal(0, 40, (32, 16, side, side)).clip(-63, 63).astype(np.float32)
    whole = round_filters(kernel)
    assert (whole == np.rint(whole)).all()
    assert np.abs(whole).max() == 63
    assert np.abs(whole - kernel).max() < 1
    assert np.abs((whole - kernel).sum((2, 3))).max() < 0.501


@pytest.mark.skipif("onnxruntime" not in installed_backends(), reason="needs ONNX Runtime")
@pytest.mark.parametrize("as_on_arm", "01")
def test_onnx_runtime_runs_all_but_the_head_of_int8_in_integers(exported, tmp_path, as_on_arm):
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "as-run.onnx")
    options.add_session_config_entry("session.qdqisint8allowed", as_on_arm)
    onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    written = [node.op_type for node in onnx.load(exported).graph.node]
    as_run = [node.op_type for node in onnx.load(tmp_path / "as-run.onnx").graph.node]
    in_integers = written.count("Conv") - 1 if exported.stem == "int8" else 0
    assert as_run.count("QLinearConv") == in_integers


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_wrong_export_fails_and_leaves_no_file(checkpoint, tmp_path, monkeypatch, precision):
    def spoilt(network, *arguments, **options):
        network.body.head.bias.data[0] += 3
        return trace(network, *arguments, **options)

    monkeypatch.setattr(onnx_file, "trace", spoilt)
    result = run(app, "onnx", checkpoint, "--output", tmp_path / "m.onnx", "--precision", precision)
    one_line(result, "probability map differs")
    assert list(tmp_path.iterdir()) == []


def test_bad_input_gets_one_line(checkpoint, tmp_path):
    one_line(run(app, "onnx", tmp_path / "no.pth"), "no.pth: no such file")
    (tmp_path / "cut.pth").write_bytes(checkpoint.read_bytes()[:5000])
    one_line(run(app, "onnx", tmp_path / "cut.pth"), "cut.pth: not an RPT checkpoint")
    one_line(run(app, "onnx", checkpoint, "--output", checkpoint), "not be the checkpoint")
    result = run(app, "onnx", checkpoint, "--precision", "int8", "--calibration", tmp_path)
    one_line(result, "not a folder with pictures")
