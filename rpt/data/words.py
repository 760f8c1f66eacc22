"""One label, whatever file it came from."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rpt_runtime.errors import InputError, blaming

DONT_CARE = "###"
MAX_COORDINATE = 1e6


@dataclass(frozen=True)
class Word:
    polygon: NDArray[np.float32]  # [points, 2]; public sets hold a few with under 3 points
    text: str = ""
    # Total-Text's and MSRA-TD500's own formats disregard a photo's EXIF rotation.
    on_stored_pixels: bool = False

    @property
    def ignored(self) -> bool:
        return self.text == DONT_CARE


def checked_word(place: str, points: ArrayLike, text: str, on_stored_pixels: bool = False) -> Word:
    with blaming(place, "an outline is not a list of points"):
        polygon = np.asarray(points, np.float64)
        if polygon.ndim != 2 or polygon.shape[1] != 2 or not polygon.size:
            raise ValueError(polygon.shape)
    if not np.abs(polygon).max() <= MAX_COORDINATE:
        raise InputError(place, f"a coordinate is not a number within {MAX_COORDINATE:,.0f}")
    return Word(polygon.astype(np.float32), text, on_stored_pixels)


def box_corners(x0: float, y0: float, x1: float, y1: float) -> list[list[float]]:
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]


def decoded(place: str, content: bytes) -> str:
    with blaming(place, "not UTF-8 text; save it as UTF-8"):
        return content.decode("utf-8-sig")


def numbered_lines(place: str, content: bytes) -> list[tuple[str, str]]:
    """Each line that is not blank, after its own place."""
    rows = enumerate(re.split(r"\r\n?|\n", decoded(place, content)), 1)
    return [(f"{place}, line {n}", row) for n, row in rows if row.strip(" \t,\x1a")]
