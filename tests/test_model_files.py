import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from drawn import page

from rpt import checkpoint
from rpt_runtime import Detector, InputError
from rpt_runtime.backends.opening import BUNDLED, installed_backends

each_backend = pytest.mark.parametrize("backend", installed_backends())


def with_metadata(path, change):
    model = onnx.load(BUNDLED)
    stored = json.loads(model.metadata_props[0].value)
    change(stored)
    onnx.helper.set_model_props(model, {"rpt": json.dumps(stored)} if stored else {})
    onnx.save(model, path)
    return path


@each_backend
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (dict.clear, "holds no RPT settings"),
        (lambda stored: stored.update(format=2), "has format 2; upgrade"),
        (lambda stored: stored.update(settings=3), "its settings are wrong"),
        (lambda stored: stored["settings"].pop("threshold"), "lack 'threshold'"),
        (lambda stored: stored["settings"].update(pixels=10**12), "pixels must be"),
        (lambda stored: stored["settings"].update(min_score=float("nan")), "min_score must be"),
        (lambda stored: stored["settings"].update(stride=8), "does not turn pixels into"),
    ],
)
def test_missing_or_absurd_settings_are_refused(tmp_path, backend, change, cause):
    with pytest.raises(InputError, match=rf"m\.onnx: .*{cause}"):
        Detector(with_metadata(tmp_path / "m.onnx", change), backend=backend)


@each_backend
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "not an ONNX model"),
        (BUNDLED.read_bytes()[:100_000], "not an ONNX model"),
        (b"PK\x03\x04", "not an RPT checkpoint"),
    ],
    ids=["missing", "empty", "html", "cut", "zip"],
)
def test_a_broken_file_is_named_and_nothing_else_is_said(tmp_path, backend, content, cause, capfd):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=rf"m\.onnx: {cause}"):
        Detector(tmp_path / "m.onnx", backend=backend)
    assert capfd.readouterr() == ("", "")


@each_backend
def test_the_bundled_model_is_the_bundled_checkpoint(backend):
    pixels, _ = page(500, 300, 22)
    exported, original = Detector(backend=backend), Detector(checkpoint.BUNDLED)
    assert exported.settings == original.settings
    np.testing.assert_allclose(exported(pixels).boxes, original(pixels).boxes, atol=2)
    assert BUNDLED.stat().st_size < 5e6


@each_backend
def test_detecting_needs_no_torch_and_leaves_no_trace(backend, tmp_path):
    """With telemetry on, both libraries write an id under the home folder."""
    script = f"""
import sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
from rpt_runtime import Detector
import numpy
Detector(backend={backend!r})(numpy.zeros((64, 64, 3), "uint8"))
assert not events, events
assert not {{"torch", "rpt", "openvino_telemetry"}} & set(sys.modules)
"""
    # Both also stay quiet when they see CI, which would make this pass for nothing.
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")}
    environment = kept | {"HOME": str(tmp_path), "LOCALAPPDATA": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
