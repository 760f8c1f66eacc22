"""Shrunk words, their places in a crop, and the maps that `edge` is taught to draw."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pyclipper
from numpy.typing import NDArray

from rpt.data.words import Word

Points = NDArray[np.float32]
Targets = dict[str, NDArray[np.generic]]

# Word heights in network pixels.
MIN_HEIGHT = 5.0  # below this, the shrunk region would be thinner than one map pixel
FINE_PRINT = 8.0  # below this a word is fine print...
NORMAL_PRINT = 11.0  # ...above this it is not, and between the two either answer will do
MIN_VISIBLE = 0.25  # a word with less than this share inside the crop is don't-care

_SHIFT = 4  # OpenCV and pyclipper take integers, so coordinates get 4 binary decimals
_FILL_BIAS = 0.5  # fillPoly also paints the outline, which adds half a pixel on each side


@dataclass(frozen=True)
class Regions:
    """A picture's words, shrunk once. A crop then only has to move the points."""

    points: Points  # every outline and every shrunk outline, end to end
    outlines: list[slice]
    kernels: list[list[slice]]  # shrinking may split a word; a don't-care one has no kernel
    boxes: Points  # [words, 4, 2], the corners of each word's upright box
    heights: Points
    distances: Points
    cared: NDArray[np.intp]  # indices of the words that have a kernel


def shrink_words(words: Sequence[Word], shrink: float) -> Regions:
    parts: list[Points] = [np.empty((0, 2), np.float32)]
    size = 0

    def keep(points: Points) -> slice:
        nonlocal size
        parts.append(points)
        size += len(points)
        return slice(size - len(points), size)

    outlines, kernels, boxes, heights, distances = [], [], [], [], []
    for word in words:
        area, half = cv2.contourArea(word.polygon), cv2.arcLength(word.polygon, True) / 2
        if area < 1:
            continue
        distance = area * (1 - shrink**2) / (2 * half)
        outlines.append(keep(word.polygon))
        kernels.append([] if word.ignored else [keep(k) for k in _inset(word.polygon, distance)])
        (x0, y0), (x1, y1) = word.polygon.min(0), word.polygon.max(0)
        boxes.append([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
        # The short side of the rectangle with this area and perimeter; it suits curves too.
        heights.append((half - math.sqrt(max(half * half - 4 * area, 0))) / 2)
        distances.append(distance)
    return Regions(
        np.concatenate(parts),
        outlines,
        kernels,
        np.array(boxes, np.float32).reshape(-1, 4, 2),
        np.array(heights, np.float32),
        np.array(distances, np.float32),
        np.flatnonzero([bool(k) for k in kernels]),
    )


def _inset(polygon: Points, distance: float) -> list[Points]:
    unit = 1 << _SHIFT
    offset = pyclipper.PyclipperOffset()
    path = np.rint(polygon * unit).astype(int).tolist()
    offset.AddPath(path, pyclipper.JT_MITER, pyclipper.ET_CLOSEDPOLYGON)
    return [np.divide(piece, unit, dtype=np.float32) for piece in offset.Execute(-distance * unit)]


class Placed:
    """A picture's words, carried into a square crop by the affine `warp` [2, 3]."""

    def __init__(self, regions: Regions, warp: Points, size: int) -> None:
        linear, shift = warp[:, :2].T, warp[:, 2]
        self.scale = math.sqrt(abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]))
        self.points = regions.points @ linear + shift
        self.heights = regions.heights * self.scale
        boxes = regions.boxes @ linear + shift
        low, high = boxes.min(1), boxes.max(1)
        self._visible = ((high.clip(0, size) - low.clip(0, size)) / (high - low)).prod(1)
        self._kernels, self._size = regions.kernels, size

    def words(self) -> Iterator[tuple[int, bool]]:
        """Each word that shows, and whether it is taught as text. If not, it is don't-care."""
        for i in np.flatnonzero(self._visible > 0).tolist():
            cut_off = self._visible[i] < MIN_VISIBLE and self.heights[i] < self._size / 4
            yield i, bool(self._kernels[i] and self.heights[i] >= MIN_HEIGHT and not cut_off)

    def fixed_points(self, step: int) -> NDArray[np.int32]:
        """The points as `fill` takes them, for a map at this stride."""
        # OpenCV puts a pixel's centre on the integer.
        return np.rint((self.points / step - 0.5) * (1 << _SHIFT)).astype(np.int32)

    @staticmethod
    def fill(canvas: np.ndarray, points: NDArray[np.int32], value: float) -> None:
        cv2.fillPoly(canvas, [points], (float(value),), shift=_SHIFT)


def draw_targets(regions: Regions, warp: Points, size: int) -> Targets:
    """Draw the words that the affine `warp` [2, 3] carries into a square crop.

    At half size: ``region`` (the share of each pixel that a kernel covers, out of 255) and
    ``mask``. At quarter size: ``distance`` (in half-size pixels, 0 outside the kernels),
    ``fine_print`` and ``fine_mask``.
    """
    placed = Placed(regions, warp, size)
    full, half, quarter = map(placed.fixed_points, (1, 2, 4))
    region = np.zeros((size, size), np.uint8)
    mask = np.ones((size // 2, size // 2), np.uint8)
    distance = np.zeros((size // 4, size // 4), np.float32)
    fine_print = np.zeros(distance.shape, np.uint8)
    fine_mask = np.ones(distance.shape, np.uint8)

    for i, taught in placed.words():
        outline, kernels, height = regions.outlines[i], regions.kernels[i], placed.heights[i]
        if kernels and height < FINE_PRINT:
            placed.fill(fine_print, quarter[outline], 1)
        elif not kernels or height < NORMAL_PRINT:
            placed.fill(fine_mask, quarter[outline], 0)
        if not taught:
            placed.fill(mask, half[outline], 0)
            continue
        shrunk_by = max(regions.distances[i] * placed.scale - _FILL_BIAS, 0.2) / 2
        for kernel in kernels:
            placed.fill(region, full[kernel], 255)
            placed.fill(distance, quarter[kernel], shrunk_by)
    covered = cv2.resize(region, mask.shape, interpolation=cv2.INTER_AREA)
    return {
        "region": covered,
        "mask": mask | (covered > 0),
        "distance": distance,
        "fine_print": fine_print,
        "fine_mask": fine_mask,
    }
