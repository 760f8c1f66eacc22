"""Copies of pictures and videos with the outlines drawn on."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rpt_runtime.detections import Detections
from rpt_runtime.errors import InputError, RptError
from rpt_runtime.files import atomic
from rpt_runtime.jobs.inputs import Input
from rpt_runtime.jobs.results import Record, naming
from rpt_runtime.jobs.stamped import StampedFolder, page_part
from rpt_runtime.pictures import Picture, Pixels

_VIDEO_SIDE = 8_190  # of MPEG-4 Part 2, the one codec that every OpenCV wheel can write

Backdrop = Callable[[Picture], Pixels]  # what the outlines are drawn on
Draw = Callable[[Picture, Detections], Path]


class Drawings:
    def __init__(self, folder: StampedFolder, dpi: float, backdrop: Backdrop) -> None:
        self._folder, self._dpi, self._backdrop = folder, dpi, backdrop
        # OpenCV's warnings would repeat what one line says when a write fails.
        log: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4 has it at the top
        log.setLogLevel(2)

    @contextmanager
    def of(self, source: Input, begun: Iterable[Record] = ()) -> Iterator[Draw]:
        """Yield a function that draws the pages or frames of `source`, and returns the file.

        An MP4 file cannot be appended to, and a kill leaves none. So the frames that a stopped
        job had `begun` are drawn again from their records, which needs no detection.
        """
        video: _Video | None = None

        def draw(picture: Picture, found: Detections) -> Path:
            nonlocal video
            pixels = found.draw(self._backdrop(picture))
            if picture.time is None:
                return self._folder.write(source, page_part(picture), pixels)
            cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, dst=pixels)
            if video is None:
                video = _Video(*self._folder.place(source, "", ".mp4"), picture, files)
            video.add(pixels)
            return video.path

        with ExitStack() as files:
            self._redraw(source, begun, draw)  # if this is stopped, the earlier video stays
            try:
                yield draw
            finally:
                if video is not None:
                    video.finish()
                    files.close()

    def _redraw(self, source: Input, begun: Iterable[Record], draw: Draw) -> None:
        records = iter(begun)
        first = next(records, {})
        if "time" not in first:
            return
        frames = _readable_pages(source, self._dpi)
        for record, frame in zip(itertools.chain([first], records), frames, strict=False):
            polygons = [np.array(each["polygon"], np.float32) for each in record["detections"]]
            scores = np.array([each["score"] for each in record["detections"]], np.float32)
            draw(frame, Detections(polygons, scores, record["width"], record["height"]))


class _Video:
    def __init__(self, path: Path, stamp: bytes, first: Picture, files: ExitStack) -> None:
        self.path, self._stamp, self._frames = path, stamp, 0
        for draft in path.parent.glob(f".{glob.escape(path.stem)}.[0-9]*.part.mp4"):
            draft.unlink()  # left by a kill
        self._draft = files.enter_context(atomic(path))
        self._draft.touch()  # fails with the system's reason, where OpenCV gives none
        shrink = min(_VIDEO_SIDE / max(first.width, first.height), 1)
        # The codec needs even sides.
        self._size = [max(round(side * shrink / 2), 1) * 2 for side in (first.width, first.height)]
        rate = min(max(first.frame_rate or 25, 0.1), 600)
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        self._writer = cv2.VideoWriter(_for_opencv(self._draft), codec, rate, self._size)
        files.callback(self._writer.release)
        if not self._writer.isOpened():
            raise RptError(f"{path}: the video cannot be written")

    def add(self, pixels: Pixels) -> None:
        if [pixels.shape[1], pixels.shape[0]] != self._size:
            pixels = np.asarray(cv2.resize(pixels, self._size))
        self._frames += 1
        if self._writer.write(pixels) is False:  # OpenCV 4 returns None
            raise RptError(f"{self.path}: the video could not be written in full")

    def finish(self) -> None:
        self._writer.release()
        with naming(self.path), self._draft.open("ab") as file:
            file.write((8 + len(self._stamp)).to_bytes(4, "big") + b"free" + self._stamp)
        # OpenCV hides some failed writes. Ctrl-C may have come just before the last one.
        capture = cv2.VideoCapture(_for_opencv(self._draft))
        frames = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        capture.release()
        if frames < max(self._frames - 1, 1):
            raise RptError(f"{self.path}: the video could not be written in full")


def _readable_pages(source: Input, dpi: float) -> Iterator[Picture]:
    with suppress(InputError):  # the job reads it too, and reports the error
        yield from source.pages(0, dpi)


def _for_opencv(path: Path) -> Any:
    name = str(path.absolute())  # so that FFmpeg takes no folder's name for a protocol
    # OpenCV crashes on a string that holds undecodable bytes.
    return os.fsencode(name) if re.search(r"[\ud800-\udfff]", name) else name
