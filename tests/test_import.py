"""``rpt-export import``, on a network whose every step is known."""

import numpy as np
import onnx
import pytest
from drawn import one_line
from onnx import numpy_helper
from typer.testing import CliRunner

from rpt_export.cli import app
from rpt_runtime import Detector
from rpt_runtime.backends.opening import BUNDLED, installed_backends

KERNEL = np.array([-9, -3, -1], np.float32)  # dark is text, and each channel counts differently
MEAN, STD = (0.3, 0.4, 0.5), (0.2, 0.25, 0.3)
NORMALISED = ["--mean", *map(str, MEAN), "--std", *map(str, STD)]


def network(path, last="Sigmoid", sides="h, w", kernel=KERNEL):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 14]>
        theirs (float[n, 3, {sides}] pixels) => (float[n, 1, {sides}] probability) {{
            floats = Conv(pixels, kernel)
            probability = {last}(floats)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(kernel.reshape(1, 3, 1, 1), "kernel"))
    onnx.save(model, path)
    return path


def run(source, output, *more):
    return CliRunner().invoke(app, ["import", str(source), "--output", str(output), *more])


@pytest.mark.parametrize("backend", installed_backends())
@pytest.mark.parametrize(("order", "last"), [("--bgr", "Sigmoid"), ("--rgb", "Identity")])
def test_the_wrapped_network_gets_what_it_was_trained_on(tmp_path, order, last, backend):
    source, output = network(tmp_path / "a.onnx", last), tmp_path / "b.onnx"
    more = [order, *NORMALISED, "--min-short-side", "128", *["--logits"] * (last == "Identity")]
    assert run(source, output, *more).exit_code == 0
    detector = Detector(output, backend=backend)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 32, 64, 3), np.uint8)
    theirs = (pixels[..., :: -1 if order == "--bgr" else 1] / 255 - MEAN) / STD @ KERNEL
    ours = detector.backend(pixels)["probability"][:, 0]
    np.testing.assert_allclose(ours, 1 / (1 + np.exp(-theirs)), atol=1e-4)

    picture = np.full((64, 160, 3), 255, np.uint8)
    picture[28:36, 40:120] = 0
    grown = 80 * 8 * 1.5 / (2 * 88)
    expected = [[40 - grown, 28 - grown, 120 + grown, 36 + grown]]
    np.testing.assert_allclose(detector(picture).boxes, expected, atol=0.6)


def test_a_file_that_would_not_work_is_refused(tmp_path):
    source, output = tmp_path / "a.onnx", tmp_path / "b.onnx"
    one_line(run(network(source, "Identity"), output), "--logits")
    one_line(run(network(source, sides="64, 64"), output), "one size only")
    one_line(run(network(source, kernel=0 * KERNEL), output), "--mean")
    one_line(run(BUNDLED, output), "an RPT model already")
    one_line(run(source, source), "not be the source")
    source.write_bytes(b"no model")
    one_line(run(source, output), source, "not an ONNX model")
    assert run(source, output, "--std", "0", "1", "1").exit_code == 2
    assert not output.exists()
