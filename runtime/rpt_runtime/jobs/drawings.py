"""Pictures and videos with the outlines drawn on, under names that harm no other file.

Each drawing ends with a stamp of what it shows. A file is replaced only if it has the same
stamp, so a rerun finds its own files with no list of them, on any file system.
"""

from __future__ import annotations

import glob
import hashlib
import itertools
import os
import re
import zlib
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
from rpt_runtime.pictures import Picture, Pixels

_STAMP = b"rpt-detect\0"
_JPEG_SIDE = 65_500
_VIDEO_SIDE = 8_190  # of MPEG-4 Part 2, the one codec that every OpenCV wheel can write
_STEM_BYTES = 180  # leaves room for a page number, a hash and the draft's name

Backdrop = Callable[[Picture], Pixels]  # what the outlines are drawn on
Draw = Callable[[Picture, Detections], Path]


class Drawings:
    def __init__(self, folder: Path, inputs: Iterable[str], dpi: float, backdrop: Backdrop) -> None:
        self._backdrop = backdrop
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._real, self._dpi = folder, folder.resolve(), dpi
        # OpenCV's warnings would repeat what one line says when a write fails.
        log: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4 has it at the top
        log.setLogLevel(2)
        self._inputs = set(map(_identity, inputs))

    def made(self, path: Path) -> bool:
        """Whether this is a drawing in the folder, from this job or an earlier one."""
        return Path(os.path.realpath(path)).is_relative_to(self._real) and _STAMP in _tail(path)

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
            cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, dst=pixels)
            if picture.time is None:
                page = "" if picture.count == 1 else f"-{picture.index + 1:04}"
                suffix = ".jpg" if max(pixels.shape) <= _JPEG_SIDE else ".png"
                return _write_picture(*self._place(source, page, suffix), pixels)
            if video is None:
                video = _Video(*self._place(source, "", ".mp4"), picture, files)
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

    def _place(self, source: Input, page: str, suffix: str) -> tuple[Path, bytes]:
        """Return the first name that is free or holds this very drawing, and its stamp."""
        # What a camera or a pipe showed before is something else, and cannot be drawn again.
        shown = os.urandom(16) if source.live else os.fsencode(source.key + "\0" + page)
        digest = hashlib.sha256(shown).hexdigest()[:16]
        stamp = _STAMP + digest.encode()
        stem = "stdin" if source.name == "-" else Path(source.name).stem
        folder = self._folder.joinpath(*map(_plain, source.subfolders))
        numbered = (f"-{digest[:8]}-{n}" for n in itertools.count(2))
        endings = itertools.chain(["", f"-{digest[:8]}"], numbered)
        paths = (folder / f"{_plain(stem)}{page}{ending}{suffix}" for ending in endings)
        return next(path for path in paths if self._may_write(path, stamp)), stamp

    def _may_write(self, path: Path, stamp: bytes) -> bool:
        if not os.path.lexists(path):
            return True
        return stamp in _tail(path) and _identity(path) not in self._inputs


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


def _write_picture(path: Path, stamp: bytes, pixels: Pixels) -> Path:
    with naming(path), atomic(path) as draft:
        data = cv2.imencode(path.suffix, pixels)[1].tobytes()
        # The stamp is a comment just before the end marker, where no editor's save leaves it.
        if path.suffix == ".jpg":
            end, comment = -2, b"\xff\xfe" + (2 + len(stamp)).to_bytes(2, "big") + stamp
        else:
            check = zlib.crc32(b"tEXt" + stamp).to_bytes(4, "big")
            end, comment = -12, len(stamp).to_bytes(4, "big") + b"tEXt" + stamp + check
        draft.write_bytes(data[:end] + comment + data[end:])
    return path


def _tail(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(-48, os.SEEK_END)
                return file.read()
    return b""


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _plain(name: str) -> str:
    name = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff:]", "_", name)
    return name.encode()[:_STEM_BYTES].decode(errors="ignore")


def _for_opencv(path: Path) -> Any:
    name = str(path.absolute())  # so that FFmpeg takes no folder's name for a protocol
    # OpenCV crashes on a string that holds undecodable bytes.
    return os.fsencode(name) if re.search(r"[\ud800-\udfff]", name) else name
