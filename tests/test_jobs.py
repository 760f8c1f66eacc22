"""Finding inputs, reading ahead and naming drawings, without the command."""

import io
import os
import threading
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest

from rpt_runtime.detections import Detections
from rpt_runtime.errors import InputError
from rpt_runtime.jobs import detection, inputs
from rpt_runtime.jobs.detection import detect_all
from rpt_runtime.jobs.drawings import Drawings
from rpt_runtime.jobs.inputs import Input, find_inputs
from rpt_runtime.jobs.report import Report, harmless
from rpt_runtime.jobs.stamped import StampedFolder


class Frame:
    """A picture that costs nothing, whatever size it claims."""

    def __init__(self, index=0, width=8, height=8, count=1, frame_rate=None):
        self.index, self.width, self.height = index, width, height
        self.count, self.frame_rate = count, frame_rate
        self.time = index / frame_rate if frame_rate else None

    def pixels(self):
        return np.full((self.height, self.width, 3), 200, np.uint8)


class Blind:
    """A detector that finds nothing."""

    backend = scale = None

    def prefetch(self, picture):
        pass

    def __call__(self, picture):
        scores = np.empty(0, np.float32)
        return Detections([], scores, picture.width, picture.height, index=picture.index)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(*names):
    return [(each.name, each.problem) if each.problem else each.name for each in find_inputs(names)]


def test_a_folder_gives_its_pictures_in_order():
    touch("x/b.JPG", "x/a/z.pdf", "x/c.mp4", "x/notes.txt", "x/.hidden.png", "x/.git/a.png")
    touch("elsewhere/d.png", "beside.png")
    Path("x/a/loop").symlink_to("..")
    Path("x/up").symlink_to("..")
    Path("x/link").symlink_to("../elsewhere")
    os.mkfifo("x/pipe.png")
    assert found("x") == ["x/a/z.pdf", "x/b.JPG", "x/c.mp4", "x/link/d.png"]


def test_an_input_that_is_named_twice_is_read_once():
    touch("x/a.png", "x/b.png", "x/y/c.png")
    names = found("x/b.png", "x/y", "x/", "./x/b.png", "x")
    assert names == ["x/b.png", "x/y/c.png", "x/a.png"]


def test_an_empty_or_unreadable_folder_is_reported(monkeypatch):
    touch("empty/notes.txt", "x/locked/a.png", "x/z.png")
    listdir = os.listdir

    def locked(name):  # permissions would not stop root
        if name == "x/locked":
            raise PermissionError(13, "Permission denied")
        return listdir(name)

    monkeypatch.setattr(os, "listdir", locked)
    assert found("empty", "x") == [
        ("empty", "no pictures, PDFs or videos in this folder"),
        ("x/locked", "permission denied"),
        "x/z.png",
    ]


def test_results_and_errors_come_in_input_order(monkeypatch):
    def read_pages(name, **_):
        yield Frame(0)
        if name == "cut":
            raise InputError(name, "ends early")
        yield Frame(1, width=13 if name == "huge" else 8)

    class Frail(Blind):
        def prefetch(self, picture):
            if picture.width == 13:
                raise MemoryError

    monkeypatch.setattr(inputs, "read_pages", read_pages)
    results = detect_all(["a", "cut", Path("huge"), "b"], Frail())
    assert [str(r) if isinstance(r, InputError) else (r.source, r.index) for r in results] == [
        *[("a", 0), ("a", 1), ("cut", 0), "cut: ends early"],
        *[("huge", 0), "huge: not enough memory", ("b", 0), ("b", 1)],
    ]


@pytest.mark.parametrize(
    ("name", "side", "scale", "most"),
    [
        ("clip", 100, None, detection.AHEAD + 1),
        ("clip", 5000, None, 3),
        ("clip", 9000, None, 0),
        ("clip", 9000, 0.1, 0),
        ("clip", 3000, 3, 0),
        ("camera:0", 100, None, 0),
    ],
)
def test_few_pictures_are_held_at_once(monkeypatch, name, side, scale, most):
    monkeypatch.setattr(Blind, "scale", scale)
    alive, counts = weakref.WeakSet(), []

    def frame(index):
        counts.append(len(alive))
        alive.add(picture := Frame(index, side, side))
        return picture

    monkeypatch.setattr(inputs, "read_pages", lambda *_, **__: map(frame, range(60)))
    assert [result.index for result in detect_all(name, Blind())] == list(range(60))
    assert max(counts) <= most


def test_decoding_overlaps_with_detection(monkeypatch):
    decoded, threads = threading.Event(), []

    class Waiting(Blind):
        def prefetch(self, picture):
            if picture.index == 2:
                decoded.set()

        def __call__(self, picture):
            threads.append(threading.current_thread())
            assert picture.index != 1 or decoded.wait(30)
            return super().__call__(picture)

    monkeypatch.setattr(inputs, "read_pages", lambda *_, **__: map(Frame, range(3)))
    assert [result.index for result in detect_all("clip", Waiting())] == [0, 1, 2]
    assert threads[0] is threading.main_thread()  # so a single picture starts no thread


def draw(name, picture, frames=1):
    with Drawings(StampedFolder(Path("out"), [name]), 200, Frame.pixels).of(Input(name)) as add:
        for _ in range(frames):
            path = add(picture, Blind()(picture))
    return path


def test_a_picture_too_long_for_jpeg_is_drawn_as_png():
    for _ in range(2):
        assert draw("strip.tif", Frame(width=70_000, height=2)) == Path("out/strip.png")
    assert cv2.imread("out/strip.png").shape == (2, 70_000, 3)


def test_a_very_long_name_is_shortened():
    assert draw("é" * 125 + ".png", Frame()).name == "é" * 90 + ".jpg"


def test_a_new_recording_keeps_the_last_one():
    frame = Frame(width=33, height=17, count=None, frame_rate=30)
    first, second = draw("camera:0", frame, 3), draw("camera:0", frame, 5)
    assert first == Path("out/camera_0.mp4")
    lengths = [cv2.VideoCapture(str(p)).get(cv2.CAP_PROP_FRAME_COUNT) for p in (first, second)]
    assert lengths == [3, 5]


def test_names_cannot_steer_the_terminal():
    assert harmless("a\x1b[2J\n\x9b\u202e\udcff 文.png") == r"a\x1b[2J\n\x9b\u202e\udcff 文.png"


def test_the_bar_counts_inputs_and_frames(monkeypatch):
    monkeypatch.setattr("rpt_runtime.jobs.report._BAR_DELAY", 0)
    monkeypatch.setattr("sys.stderr", terminal := io.StringIO())
    report = Report(summary=False, inputs=lambda: find_inputs(["a.mp4", "b.mp4"]))
    with report.of(Input("a.mp4")):
        report.page(Frame(4, count=10, frame_rate=25), 0, None)
        report.error(InputError("a.mp4", "ends early"))  # printing it redraws the bar
    report.close()
    assert " 25%" in terminal.getvalue()
    assert "input 1 of 2, frame 5" in terminal.getvalue()
