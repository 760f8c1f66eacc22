"""Fitting pixels of any size to the network: resizing, padding and tiles."""

from __future__ import annotations

import math
from itertools import product

import cv2
import numpy as np

from rpt_runtime.backends.batching import CudnnBatcher
from rpt_runtime.backends.protocol import Backend, Maps
from rpt_runtime.pictures import Pixels

TILE_PIXELS = 2_500_000  # at most in one run, which bounds the network's memory
MARGIN = 96  # of context on each inner side of a tile; its maps are thrown away
SMALL_GRID, CUDNN_GRID = 96, 256
PADDING = (128, 128, 128)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    # Bilinear halvings average every pixel, as INTER_AREA does, in a fraction of its time.
    while pixels.shape[:2] != (height, width):
        size = max(width, pixels.shape[1] // 2), max(height, pixels.shape[0] // 2)
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR), np.uint8)
    return pixels


def round_up(size: float, step: int) -> int:
    return math.ceil(size / step) * step


def run_tiled(backend: Backend, pixels: Pixels) -> Maps:
    """Return maps [h, w] of the pixels, padded at the right and the bottom to the stride.

    Tiles are joined as maps, before any word is cut out, so no word lies on a seam.
    """
    stride, longest = backend.settings.stride, backend.settings.max_side
    wanted_height, wanted_width = (round_up(side, stride) for side in pixels.shape[:2])
    height, width = _shared_shape(wanted_height, wanted_width, backend)
    limit = max(TILE_PIXELS // min(width, longest), math.isqrt(TILE_PIXELS))
    tile_height, rows = _cuts(height, min(limit, longest), stride)
    tile_width, columns = _cuts(width, min(TILE_PIXELS // tile_height, longest), stride)
    shortest = round_up(backend.settings.min_side, stride)
    run_height, run_width = max(tile_height, shortest), max(tile_width, shortest)

    def run(top: int, left: int) -> Maps:
        tile = pixels[top : top + tile_height, left : left + tile_width]
        below, right = run_height - tile.shape[0], run_width - tile.shape[1]
        padded = cv2.copyMakeBorder(tile, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING)
        maps = backend(np.asarray(padded, np.uint8)[None])
        parts = {name: batch[0, 0] for name, batch in maps.items()}
        return _cut_to(parts, run_height, tile_height, tile_width)

    if len(rows) == len(columns) == 1:
        return _cut_to(run(0, 0), height, wanted_height, wanted_width)
    joined: Maps = {}
    for (top, skip_y), (left, skip_x) in product(rows, columns):
        for name, part in run(top, left).items():
            step = tile_height // len(part)
            if name not in joined:
                joined[name] = np.empty((height // step, width // step), np.float32)
            place = joined[name][top // step :, left // step :][: part.shape[0], : part.shape[1]]
            place[skip_y // step :, skip_x // step :] = part[skip_y // step :, skip_x // step :]
    return _cut_to(joined, height, wanted_height, wanted_width)


def _cut_to(maps: Maps, covered_height: int, height: int, width: int) -> Maps:
    steps = {name: covered_height // len(each) for name, each in maps.items()}
    return {name: maps[name][: height // step, : width // step] for name, step in steps.items()}


def _shared_shape(height: int, width: int, backend: Backend) -> tuple[int, int]:
    """A new shape costs a backend more than some padding does, so pictures share shapes."""
    stride = backend.settings.stride
    if isinstance(backend, CudnnBatcher):
        shared = [round_up(side, round_up(CUDNN_GRID, stride)) for side in (height, width)]
    elif max(height, width) <= 4 * SMALL_GRID:
        shared = [round_up(side, round_up(SMALL_GRID, stride)) for side in (height, width)]
    else:  # heights are odd multiples, as those of 480p and 720p video are
        shared = [round_up(height - stride, 2 * stride) + stride, round_up(width, 2 * stride)]
    longest = backend.settings.max_side // stride * stride
    return max(min(shared[0], longest), height), max(min(shared[1], longest), width)


def _cuts(length: int, limit: int, stride: int) -> tuple[int, list[tuple[int, int]]]:
    """The size of equal tiles that cover `length`, and each one's start and margin."""
    if length <= limit:
        return length, [(0, 0)]
    margin = round_up(MARGIN, stride)
    count = math.ceil((length - 2 * margin) / (limit // stride * stride - 2 * margin))
    pitch = round_up((length - 2 * margin) / count, stride)
    size = pitch + 2 * margin
    return size, [(min(i * pitch, length - size), margin if i else 0) for i in range(count)]
