"""What every reader returns, and the limits that it checks first."""

from __future__ import annotations

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rpt_runtime.errors import InputError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 600_000_000
MAX_FRAME_PIXELS = 150_000_000
MAX_SIDE = 1_000_000
MAX_PAGES = 100_000
TOO_LARGE = "more pixels than the stated limit"


def check_size(source: str, width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit or max(width, height) > MAX_SIDE:
        allowed = f"{limit:,} pixels, and {MAX_SIDE:,} a side"
        raise InputError(source, f"{TOO_LARGE}: {width} x {height}, where the limit is {allowed}")


def check_count(source: str, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(source, f"more pages than the stated limit of {MAX_PAGES:,}")


class Picture:
    """One picture, page or frame, as a viewer shows it.

    `index` is its place among the `count` pages or frames of its file, and `time` is in seconds.
    """

    def __init__(
        self,
        source: str,
        size: tuple[int, int],
        decode: Callable[[float], Pixels] | None,
        *,
        index: int = 0,
        count: int | None = 1,
        time: float | None = None,
        frame_rate: float | None = None,
    ) -> None:
        check_size(source, *size)
        if min(size) < 1:
            raise InputError(source, "the picture has no pixels")
        self.source, self.index, self.count = source, index, count
        self.time, self.frame_rate = time, frame_rate
        self.width, self.height = size
        self._decode = decode
        self._pixels: Pixels = np.empty((0, 0, 3), np.uint8)
        self._lock = threading.Lock()

    @classmethod
    def decoded(
        cls,
        source: str,
        pixels: Pixels,
        *,
        index: int = 0,
        count: int | None = 1,
        time: float | None = None,
        frame_rate: float | None = None,
    ) -> Picture:
        size = pixels.shape[1], pixels.shape[0]
        picture = cls(
            source, size, None, index=index, count=count, time=time, frame_rate=frame_rate
        )
        picture._pixels = pixels
        return picture

    def pixels(self, scale: float = 1.0) -> Pixels:
        """The whole picture as C-contiguous RGB [h, w, 3], at `scale` times its size or more.

        It is below full size only where that is cheaper to decode, and never above. The array is
        shared between calls and may be read-only: copy it to draw on it.
        """
        with self._lock:
            height, width = self._pixels.shape[:2]
            enough = width >= max(1, scale * self.width) and height >= scale * self.height
            if self._decode and not enough:
                self._pixels = self._decode(scale)
                if self._pixels.shape[:2] == (self.height, self.width):
                    self._decode = None  # lets go of the file's bytes
            return self._pixels

    def __repr__(self) -> str:
        return f"Picture({self.source!r}, index={self.index}, {self.width} x {self.height})"
