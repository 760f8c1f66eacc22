"""``rpt-detect`` as a user runs it, with the bundled model on tiny pictures."""

import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from rpt_runtime import detector as detector_module
from rpt_runtime.cli import app
from rpt_runtime.detector import Detector

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals, pipes and links")

COMMAND = [sys.executable, "-m", "rpt_runtime"]
QUICK = ["--scale", "1", "--threads", "1"]
WORD_CENTRE = (78, 33)
_open_once = functools.cache(detector_module.open_backend)


@pytest.fixture(autouse=True)
def _quick_and_in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(detector_module, "open_backend", _open_once)


@pytest.fixture
def detected(monkeypatch):
    """The source and index of every picture that reaches the detector."""
    seen, call = [], Detector.__call__

    def spy(self, picture):
        seen.append((picture.source, picture.index))
        return call(self, picture)

    monkeypatch.setattr(Detector, "__call__", spy)
    return seen


def word(shade=255):
    pixels = np.full((64, 160, 3), shade, np.uint8)
    return cv2.putText(pixels, "HOTEL", (28, 44), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)


def picture(name, shade=255):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(word(shade)).save(name)


def pages(name, count):
    Image.fromarray(word()).save(
        name, save_all=True, append_images=[Image.fromarray(word())] * (count - 1)
    )


def video(name, count):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"mp4v"), 10, (160, 64))
    for _ in range(count):
        writer.write(word())
    writer.release()


def frames(name):
    capture, read = cv2.VideoCapture(name), []
    while capture.grab():
        read.append(capture.retrieve()[1])
    return read


def outlined(pixels):
    blue, green, red = np.moveaxis(np.asarray(pixels, int), -1, 0)
    return ((green > red + 60) & (green > blue + 30)).sum() > 50


def detect(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(app, [*QUICK, *arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(text):
    assert not text or text.endswith("\n")
    return [json.loads(line) for line in text.splitlines()]


def saved(name="r.jsonl"):
    return records(Path(name).read_text())


def listing(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def stop_at(monkeypatch, source, index):
    """Press Ctrl-C, once, when this picture is reached."""
    call, pressed = Detector.__call__, []

    def interrupted(self, picture):
        if (picture.source, picture.index) == (source, index) and not pressed:
            pressed.append(True)
            raise KeyboardInterrupt
        return call(self, picture)

    monkeypatch.setattr(Detector, "__call__", interrupted)


@pytest.mark.parametrize("shape", ["polygon", "quad"])
def test_a_pipe_gets_the_word(shape):
    picture("a.png")
    (record,) = records(detect("a.png", "--shape", shape).stdout)
    (found,) = record.pop("detections")
    assert record == {"source": "a.png", "index": 0, "width": 160, "height": 64}
    assert cv2.pointPolygonTest(np.float32(found["polygon"]), WORD_CENTRE, False) > 0
    assert shape == "polygon" or len(found["polygon"]) == 4


def test_standard_input_gives_what_the_file_gives():
    picture("a.png")
    result = detect("a.png", "-", "--draw", "out", stdin=Path("a.png").read_bytes())
    file, piped = records(result.stdout)
    assert piped == file | {"source": "-"}
    assert listing("out") == ["a.jpg", "stdin.jpg"]


def test_a_bad_input_is_reported_and_the_rest_go_on():
    picture("a.png")
    result = detect("gone\x1b.png", "a.png", status=1)
    bad, good = records(result.stdout)
    assert bad == {"source": "gone\x1b.png", "error": "no such file or directory"}
    assert len(good["detections"]) == 1
    assert result.stderr == "error: gone\\x1b.png: no such file or directory\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_any_name_gives_valid_json_and_a_drawing():
    odd = os.fsdecode(b"\xff\xfe")
    names = ['x/"\n.png', "x/看板.png", f"x/{odd}.png"]
    for name in names:
        picture(name)
    video("v.mp4", 2)
    detect("x", "v.mp4", "--output", "r.jsonl", "--draw", odd)
    assert [record["source"] for record in saved()] == [*names, "v.mp4", "v.mp4"]
    assert listing(odd) == ['"_.jpg', "__.jpg", "v.mp4", "看板.jpg"]


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a.png --resume",
        "a.png --output r.jsonl --resume --overwrite",
        "- --output new.jsonl --resume",
        "a.png --scale 100",
        "a.png --min-score nan",
        "a.png --draw a.png",
        "a.png --output r.jsonl",
        "a.png --output r.jsonl --resume",
        "a.png --output a.png --overwrite",
        ". --output a.png --overwrite",
        "r.jsonl --output ./r.jsonl --overwrite",
        "a.png --engine r.jsonl --output r.jsonl --overwrite",
        "x --output r.jsonl --overwrite",
    ],
)
def test_a_wrong_call_changes_nothing(arguments):
    picture("a.png")
    Path("r.jsonl").write_text("mine")
    Path("x").mkdir()
    Path("x/link.png").symlink_to("../r.jsonl")
    before = {name: Path(name).read_bytes() for name in listing(".")}
    assert detect(*arguments.split(), status=2).stdout == ""
    if arguments == "a.png --output r.jsonl --resume":  # settings are compared under the lock
        Path(".r.jsonl.lock").unlink(missing_ok=True)
    assert {name: Path(name).read_bytes() for name in listing(".")} == before


def test_overwrite_replaces_the_output_only_if_the_model_loads():
    picture("a.png")
    Path("r.jsonl").write_text("mine")
    detect("a.png", "--output", "r.jsonl", "--overwrite", "--engine", "gone.onnx", status=1)
    assert Path("r.jsonl").read_text() == "mine"
    detect("a.png", "--output", "r.jsonl", "--overwrite")
    assert [record["source"] for record in saved()] == ["a.png"]


@pytest.mark.parametrize("option", ["--resume", "--overwrite"])
@pytest.mark.parametrize("format", ["jsonl", "csv", "icdar"])
def test_a_second_job_on_one_output_is_refused(format, option, monkeypatch):
    picture("a.png")
    call = ["a.png", "--output", "r", "--format", format, option]
    seconds, usual = [], Detector.__call__

    def meanwhile(self, picture):
        seconds.append(subprocess.run([*COMMAND, *QUICK, *call], capture_output=True, text=True))
        return usual(self, picture)

    monkeypatch.setattr(Detector, "__call__", meanwhile)
    detect(*call)
    assert [(job.returncode, "another job" in job.stderr) for job in seconds] == [(2, True)]


def test_a_job_that_ended_while_the_model_loaded_keeps_its_output(monkeypatch):
    def slowly(*args):
        Path("r.jsonl").write_text("theirs")
        return _open_once(*args)

    picture("a.png")
    monkeypatch.setattr(detector_module, "open_backend", slowly)
    detect("a.png", "--output", "r.jsonl", status=2)
    assert Path("r.jsonl").read_text() == "theirs"


def test_inputs_that_share_a_name_get_a_drawing_each():
    shades = {"x/a.jpg": 150, "x/a.png": 180, "x/sub/a.jpg": 210, "y/a.jpg": 240}
    for name, shade in shades.items():
        picture(name, shade)
    pages("x/p.tif", 2)
    for _ in range(2):
        detect("x", "y", "--draw", "out")
        drawn = {name: cv2.imread(f"out/{name}") for name in listing("out")}
        assert sorted(p[0, 0, 0] for p in drawn.values()) == [150, 180, 210, 240, 255, 255]
        assert {"a.jpg", "p-0001.jpg", "p-0002.jpg", "sub/a.jpg"} < set(drawn)
        assert all(map(outlined, drawn.values()))


def test_drawings_replace_no_other_file_and_are_no_inputs():
    picture("x/a.jpg")
    original = Path("x/a.jpg").read_bytes()
    for _ in range(2):
        assert len(records(detect("x", "--draw", "x").stdout)) == 1
        assert len(listing("x")) == 2
    assert Path("x/a.jpg").read_bytes() == original

    detect("x/a.jpg", "--draw", "out")
    drawing = Path("out/a.jpg").read_bytes()
    detect("x/a.jpg", "out/a.jpg", "--draw", "out", "--min-score", "1")
    assert Path("out/a.jpg").read_bytes() == drawing

    Image.open("out/a.jpg").rotate(180).save("out/a.jpg")
    edited = Path("out/a.jpg").read_bytes()
    detect("x/a.jpg", "--draw", "out")
    assert Path("out/a.jpg").read_bytes() == edited


def test_resume_does_only_the_rest_from_any_point(detected):
    picture("x/a.png")
    pages("x/b.tif", 3)
    picture("x/c.png")
    detect("x", "--output", "r.jsonl")
    whole, everything = Path("r.jsonl").read_bytes(), sorted(detected)
    lines = whole.splitlines(keepends=True)
    for done in range(6):
        Path("r.jsonl").write_bytes(b"".join(lines[:done]) + b'{"source": "x/')
        detected.clear()
        detect("x", "--output", "r.jsonl", "--resume")
        assert sorted(detected) == everything[done:]
        assert Path("r.jsonl").read_bytes() == whole


def test_a_retry_leaves_the_records_of_an_unbroken_run(monkeypatch, detected):
    pages("b.tif", 3)
    picture("c.png")
    call = ["a.tif", "b.tif", "c.png", "--output", "r.jsonl", "--resume"]
    stop_at(monkeypatch, "b.tif", 1)
    detect(*call, status=130)
    assert ["error" in record for record in saved()] == [True, False]

    pages("a.tif", 2)
    stop_at(monkeypatch, "a.tif", 1)  # now two inputs are half done
    assert "--resume" in detect(*call, status=130).stderr
    detected.clear()
    detect(*call)
    assert sorted(detected) == [("a.tif", 1), ("b.tif", 1), ("b.tif", 2), ("c.png", 0)]
    assert saved() == records(detect(*call[:3]).stdout)


def test_resume_keeps_the_results_of_inputs_that_are_no_longer_named():
    for name in "a.png", "b.png", "c.png":
        picture(name)
    detect("a.png", "c.png", "--output", "r.jsonl")
    detect("b.png", "./c.png", "--output", "r.jsonl", "--resume")
    assert [record["source"] for record in saved()] == ["a.png", "b.png", "c.png"]


@pytest.mark.parametrize("change", ["--shape quad", "--min-score 0.123", "--scale 2", "--dpi 99"])
def test_resume_refuses_other_settings(change):
    picture("a.png")
    detect("a.png", "--output", "r.jsonl")
    before = saved()
    result = detect("a.png", "--output", "r.jsonl", "--resume", *change.split(), status=2)
    assert change.split()[0] in result.stderr
    assert saved() == before


def test_ctrl_c_finishes_the_video_and_resume_completes_it(monkeypatch, detected):
    video("v.mp4", 8)
    call = ["v.mp4", "--output", "r.jsonl", "--draw", "out", "--resume"]
    stop_at(monkeypatch, "v.mp4", 5)
    detect(*call, status=130)
    assert len(frames("out/v.mp4")) == len(saved()) == 5

    detected.clear()
    detect(*call)
    assert sorted(index for _, index in detected) == [5, 6, 7]
    assert [record["time"] for record in saved()] == pytest.approx(np.arange(8) / 10)
    assert list(map(outlined, frames("out/v.mp4"))) == [True] * 8


def test_a_killed_job_resumes(detected):
    picture("a.png")
    video("v.mp4", 40)
    call = ["a.png", "v.mp4", "--output", "r.jsonl", "--draw", "out"]
    # The job kills itself, so that it is in the middle of the video on any machine.
    script = """
import os, signal
from rpt_runtime.cli import app
from rpt_runtime.detector import Detector
Detector.prefetch = lambda _, p: p.index == 20 and os.kill(os.getpid(), signal.SIGKILL)
app()
"""
    job = subprocess.run([sys.executable, "-c", script, *QUICK, *call], check=False)
    assert job.returncode == -signal.SIGKILL
    kept = len(saved())
    assert 10 < kept <= 21

    detect(*call, "--resume")
    assert len(detected) == 41 - kept
    assert saved() == records(detect(*call[:2]).stdout)
    assert listing("out") == ["a.jpg", "v.mp4"]
    assert list(map(outlined, frames("out/v.mp4"))) == [True] * 40


def test_a_full_disk_leaves_whole_lines():
    pages("p.tif", 6)
    whole = detect("p.tif").stdout
    limit = len(whole) * 7 // 12
    script = f"""
import resource, sys
from rpt_runtime.cli import app
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
app()
"""
    call = ["p.tif", "--output", "r.jsonl"]
    job = subprocess.run(
        [sys.executable, "-c", script, *QUICK, *call], capture_output=True, text=True, check=False
    )
    assert (job.returncode, job.stderr) == (1, "error: r.jsonl: file too large\n")
    assert saved() == records(whole)[:3]
    detect(*call, "--resume")
    assert saved() == records(whole)


def test_a_closed_pipe_ends_quietly():
    picture("a.png")
    reader, writer = os.pipe()
    os.close(reader)
    job = subprocess.run(
        [*COMMAND, *QUICK, "a.png"], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert job.stderr == b""


def test_a_terminal_gets_a_summary(monkeypatch):
    monkeypatch.setattr("rpt_runtime.jobs.run.is_terminal", lambda stream: stream is sys.stdout)
    monkeypatch.setattr("rpt_runtime.jobs.output.is_terminal", lambda stream: stream is sys.stdout)
    picture("a\x1b.png")
    pages("p.tif", 2)
    assert detect("a\x1b.png", "p.tif", "gone", "--draw", "out", status=1).stdout.splitlines() == [
        "a\\x1b.png: 1 text region in 160 x 64 pixels -> out/a_.jpg",
        "p.tif: 2 text regions in 2 pages -> out",
        "3 inputs, 1 failed: 3 text regions",
    ]


def test_help_imports_nothing_heavy():
    job = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in job.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "cv2", "PIL", "openvino", "onnxruntime", "tqdm"}
    assert "--resume" in job.stdout


@pytest.mark.parametrize(("options", "early"), [([], True), (["--threads=1"], False)])
def test_the_model_is_opened_once_and_by_default_before_the_slow_imports(options, early):
    picture("a.png")
    script = """
import gc, sys
from rpt_runtime import cli
from rpt_runtime.backends import opening
def open_onnx(*arguments, usual=opening.open_onnx):
    print("early", not {"cv2", "PIL"} & set(sys.modules), file=sys.stderr)
    return usual(*arguments)
def note(event, arguments):
    if event == "open" and arguments[0] == "a.png":
        print("collecting", gc.isenabled(), file=sys.stderr)
opening.open_onnx, opening._has_cuda_extra = open_onnx, lambda: False
sys.addaudithook(note)
cli.app()
"""
    command = [sys.executable, "-c", script, "a.png", *options]
    job = subprocess.run(command, capture_output=True, text=True, check=True)
    assert job.stderr.splitlines() == [f"early {early}", "collecting True"]
    assert len(json.loads(job.stdout)["detections"]) == 1


def test_a_heat_map_is_hot_on_the_word_and_cold_off_it():
    picture("a.png")
    detect("a.png", "--draw", "out", "--heat", "probability")
    drawn = np.asarray(Image.open("out/a.jpg"), int)
    red_over_blue = drawn[..., 0] - drawn[..., 2]
    assert red_over_blue[WORD_CENTRE[::-1]] > 40 and red_over_blue[4, 4] < -40
    assert "no score map" in detect("a.png", "--draw", "o", "--heat", "score", status=2).stderr
    assert "needs --draw" in detect("a.png", "--heat", "probability", status=2).stderr
    assert not Path("o").exists()
