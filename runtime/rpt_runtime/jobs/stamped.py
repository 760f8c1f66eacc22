"""A folder of pictures and videos that a job writes, under names that harm no other file.

Each file ends with a stamp of what it shows. A file is replaced only if it has the same stamp,
so a rerun finds its own files with no list of them, on any file system.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cv2

from rpt_runtime.files import atomic
from rpt_runtime.jobs.inputs import Input
from rpt_runtime.jobs.results import naming
from rpt_runtime.pictures import Picture, Pixels

_STAMP = b"rpt-detect\0"
_JPEG_SIDE = 65_500
_STEM_BYTES = 180  # leaves room for a page number, a hash and the draft's name


class StampedFolder:
    def __init__(self, folder: Path, inputs: Iterable[str] = ()) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._real = folder, folder.resolve()
        self._inputs = set(map(_identity, inputs))

    def made(self, path: Path) -> bool:
        """Whether this is a stamped file in the folder, from this job or an earlier one."""
        return Path(os.path.realpath(path)).is_relative_to(self._real) and _STAMP in _tail(path)

    def place(self, source: Input, part: str, suffix: str) -> tuple[Path, bytes]:
        """Return the first name that is free or holds this very thing, and its stamp."""
        # What a camera or a pipe showed before is something else, and cannot be drawn again.
        shown = os.urandom(16) if source.live else os.fsencode(source.key + "\0" + part)
        digest = hashlib.sha256(shown).hexdigest()[:16]
        stamp = _STAMP + digest.encode()
        folder = self._folder.joinpath(*map(_plain, source.subfolders))
        numbered = (f"-{digest[:8]}-{n}" for n in itertools.count(2))
        endings = itertools.chain(["", f"-{digest[:8]}"], numbered)
        paths = (folder / f"{_plain(source.stem)}{part}{ending}{suffix}" for ending in endings)
        return next(path for path in paths if self._may_write(path, stamp)), stamp

    def write(self, source: Input, part: str, pixels: Pixels, lossless: bool = False) -> Path:
        suffix = ".png" if lossless or max(pixels.shape) > _JPEG_SIDE else ".jpg"
        path, stamp = self.place(source, part, suffix)
        data = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
        # The stamp is a comment just before the end marker, where no editor's save leaves it.
        if suffix == ".jpg":
            end, comment = -2, b"\xff\xfe" + (2 + len(stamp)).to_bytes(2, "big") + stamp
        else:
            check = zlib.crc32(b"tEXt" + stamp).to_bytes(4, "big")
            end, comment = -12, len(stamp).to_bytes(4, "big") + b"tEXt" + stamp + check
        with naming(path), atomic(path, durable=False) as draft:
            draft.write_bytes(data[:end] + comment + data[end:])
        return path

    def write_crops(self, source: Input, picture: Picture, crops: list[Pixels]) -> list[Path]:
        parts = (f"{page_part(picture)}_{n:04}" for n in itertools.count(1))
        paths = [self.write(source, next(parts), each, lossless=True) for each in crops]
        # An earlier job may have found more.
        while os.path.lexists(stale := self.place(source, next(parts), ".png")[0]):
            stale.unlink()
        return paths

    def _may_write(self, path: Path, stamp: bytes) -> bool:
        if not os.path.lexists(path):
            return True
        return stamp in _tail(path) and _identity(path) not in self._inputs


def page_part(picture: Picture) -> str:
    return "" if picture.count == 1 else f"-{picture.index + 1:04}"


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
