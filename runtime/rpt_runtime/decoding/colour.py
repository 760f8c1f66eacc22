"""Samples of any depth, with or without alpha, become upright 8-bit RGB.

The work is done in strips, so that a large picture needs little memory beside its result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import cv2
import numpy as np

from rpt_runtime.decoding.picture import Pixels

STRIP_PIXELS = 1 << 22
BACKGROUNDS = (255, 0, 128)  # in order of preference
ENOUGH_CONTRAST = 96  # grey levels; were more always better, mid-grey could never win
WHITE_LEVELS = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16, 31, 32)))
# For each EXIF orientation: transpose, then mirror left to right, then mirror top to bottom.
Turn = tuple[bool, bool, bool]
TURNS: dict[int, Turn] = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
UPRIGHT = TURNS[1]


def turned_size(size: tuple[int, int], turn: Turn) -> tuple[int, int]:
    return size[::-1] if turn[0] else size


def array_to_rgb(array: np.ndarray, turn: Turn = UPRIGHT) -> Pixels:
    """`array` is [H, W] or [H, W, C]: grey or RGB, and then alpha if C is 2 or 4."""
    array = np.atleast_3d(array)
    height, width, channels = array.shape
    if array.dtype == np.uint8 and channels == 3 and turn == UPRIGHT:
        return np.ascontiguousarray(array)
    has_alpha = channels in (2, 4)
    colours = array[..., : channels - has_alpha]
    to_bytes = _depth_rule(colours)
    opaque = _white_level(_range(array[..., -1:])[1]) if has_alpha else 1

    def read(rows: slice) -> Pixels:
        if array.dtype == np.uint8 and channels != 2:
            return np.ascontiguousarray(array[rows])
        strip = to_bytes(colours[rows])
        if not has_alpha:
            return strip
        alpha = _rescale(array[rows, :, -1], 0, opaque)
        return np.dstack([np.broadcast_to(strip, (*alpha.shape, 3)), alpha])

    return assemble(read, (width, height), has_alpha, turn)


def assemble(
    read: Callable[[slice], Pixels], size: tuple[int, int], has_alpha: bool, turn: Turn
) -> Pixels:
    """Join the grey, RGB or RGBA strips that `read` gives for ranges of rows."""
    width, height = size
    strips = _strips(height, width)
    if len(strips) == 1:
        whole = read(strips[0])
        return _turned(_flattened(whole, _background(_shades(whole)) if has_alpha else None), turn)
    background = _background(sum(_shades(read(rows)) for rows in strips)) if has_alpha else None
    pixels = np.empty((*turned_size(size, turn)[::-1], 3), np.uint8)
    for rows in strips:
        backwards = turn[1] if turn[0] else turn[2]
        place = slice(height - rows.stop, height - rows.start) if backwards else rows
        target = pixels[:, place] if turn[0] else pixels[place]
        target[:] = _turned(_flattened(read(rows), background), turn)
    return pixels


def _strips(height: int, width: int) -> list[slice]:
    step = max(1, STRIP_PIXELS // width)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def _turned(pixels: np.ndarray, turn: Turn) -> Pixels:
    transpose, across, down = turn
    if transpose:
        pixels = cv2.transpose(pixels)
    if across or down:
        pixels = cv2.flip(pixels, -1 if across and down else int(across))
    return pixels


def _shades(rgba: Pixels) -> np.ndarray:
    """The number of pixels at each [grey, alpha]."""
    alpha = cv2.extractChannel(rgba, 3)
    grey = cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY)
    counts = cv2.calcHist([grey, alpha], [0, 1], None, [256, 256], [0, 256, 0, 256])
    return counts.astype(np.int64)


def _background(shades: np.ndarray | int) -> int | None:
    """The grey level to flatten on, or None if every pixel is opaque."""
    shades, levels = np.asarray(shades), np.arange(256)
    if not shades[:, :255].any():
        return None
    visible = shades @ levels
    return max(BACKGROUNDS, key=lambda b: visible @ np.minimum(abs(levels - b), ENOUGH_CONTRAST))


def _flattened(strip: Pixels, background: int | None) -> np.ndarray:
    channels = np.atleast_3d(strip).shape[2]
    if channels == 3:
        return strip
    if background is None:
        return cv2.cvtColor(strip, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB)
    rgb = cv2.cvtColor(cv2.cvtColor(strip, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2RGB)
    behind = cv2.convertScaleAbs(255 - strip[..., 3], alpha=background / 255)
    return cv2.add(rgb, cv2.cvtColor(behind, cv2.COLOR_GRAY2RGB))


def _range(samples: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest finite sample."""
    ends: list[float] = []
    for rows in _strips(*samples.shape[:2]):
        strip = samples[rows]
        if strip.dtype.kind == "f":
            strip = strip[np.isfinite(strip)]
        if strip.size:
            ends += float(strip.min()), float(strip.max())
    return min(ends, default=0), max(ends, default=0)


def _white_level(high: float) -> int:
    return next((level for level in WHITE_LEVELS if level >= high), int(high))


def _depth_rule(samples: np.ndarray) -> Callable[[np.ndarray], Pixels]:
    """How to bring these samples to 8 bits. Their type says little: 12-bit data comes in 16."""
    if samples.dtype == np.uint8:
        return lambda strip: strip
    low, high = _range(samples)
    white = 1 if samples.dtype.kind in "bf" else 65535
    if not (0 <= low <= high <= white and _copies_8_bits(samples, white)):
        white = _white_level(high)
        if low != high and (low < 0 or high - low < white / 2):
            return lambda strip: _rescale(strip, low, high)
    if samples.dtype.kind in "iu" and white in WHITE_LEVELS[1:]:
        shift = white.bit_length() - 8  # the top byte, which is also what Pillow keeps
        return lambda strip: (strip >> shift).clip(0).astype(np.uint8)
    return lambda strip: _rescale(strip, 0, white)


def _copies_8_bits(samples: np.ndarray, white: float) -> bool:
    """Whether these are 8-bit levels times 257, or divided by 255."""
    strips = (samples[rows] * np.float32(255 / white) for rows in _strips(*samples.shape[:2]))
    with np.errstate(invalid="ignore"):
        return not any((abs(strip - np.rint(strip)) > 1e-3).any() for strip in strips)


def _rescale(strip: np.ndarray, black: float, white: float) -> Pixels:
    with np.errstate(all="ignore"):
        levels = np.subtract(strip, black, dtype=np.float64 if strip.itemsize > 2 else np.float32)
        levels *= 255 / (white - black)
    np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels)  # unlike clip, turns NaN into 0
    return cast(Pixels, np.rint(levels, out=levels).astype(np.uint8))
