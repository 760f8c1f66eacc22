"""Shrunk words, their places in a crop, and the maps that `edge` is taught to draw."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from rpt.data.words import Word

Points = NDArray[np.float32]
Targets = dict[str, NDArray[np.generic]]

# Word heights in network pixels.
MIN_HEIGHT = 5.0  # below this, the shrunk region would be thinner than one map pixel
FINE_PRINT = 8.0  # below this a word is fine print...
NORMAL_PRINT = 11.0  # ...above this it is not, and between the two either answer will do
MIN_VISIBLE = 0.25  # a word with less than this share inside the crop is don't-care
# A short word has few pixels, but is as much of a miss as a long one. Lengths are in heights.
USUAL_LENGTH, MAX_WEIGHT = 3.0, 4.0
NARROWEST = 3.0  # a letter's label is at most this many times as high as it is wide

_SHIFT = 4  # OpenCV takes integers, so coordinates get 4 binary decimals
_FILL_BIAS = 0.5  # fillPoly also paints the outline, which adds half a pixel on each side


@dataclass(frozen=True)
class Regions:
    """A picture's words, shrunk once. A crop then only has to move the points."""

    points: Points  # every outline and every shrunk outline, end to end
    outlines: list[slice]
    kernels: list[list[slice]]  # shrinking may split a word; a don't-care one has no kernel
    boxes: Points  # [words, 4, 2], the corners of each word's upright box
    heights: Points
    weights: Points  # in the loss
    distances: Points
    cared: NDArray[np.intp]  # indices of the words that have a kernel


def shrink_words(words: Sequence[Word], shrink: float) -> Regions:
    """All words at once, and mostly outside Python's lock, so that threads share a large set."""
    words = [word for word in words if len(word.polygon) > 2]
    points = np.concatenate([np.empty((0, 2), np.float32), *(word.polygon for word in words)])
    owners = np.repeat(np.arange(len(words)), [len(word.polygon) for word in words])
    shapes = shapely.polygons(shapely.linearrings(points, indices=owners))
    real = shapely.area(shapes) >= 1
    shapes, outlines = shapes[real], list(compress(_spans(owners, len(words), 0), real))
    area, half = shapely.area(shapes), shapely.length(shapes) / 2
    distances = area * (1 - shrink**2) / (2 * half)
    # The short side of the rectangle with this area and perimeter; it suits curves too.
    heights = (half - np.sqrt((half * half - 4 * area).clip(0))) / 2
    # But "1" and "I" are higher than they are long, and no finer print than the words beside them.
    words, bounds = list(compress(words, real)), shapely.bounds(shapes)
    across, down = (bounds[:, 2:] - bounds[:, :2]).T
    narrow = (down > across) & np.array([0 < len(word.text) <= 2 for word in words], bool)
    heights = np.where(narrow, np.minimum(half - heights, NARROWEST * heights), heights)

    taught = np.flatnonzero([not word.ignored for word in words])
    inset = shapely.buffer(shapes[taught], -distances[taught], join_style="mitre", mitre_limit=2)
    pieces, wholes = shapely.get_parts(inset, return_index=True)
    rims, owners = shapely.get_coordinates(shapely.get_exterior_ring(pieces), return_index=True)
    kernels: list[list[slice]] = [[] for _ in outlines]
    for i, span in zip(taught[wholes], _spans(owners, len(pieces), len(points)), strict=True):
        if span.stop > span.start:
            kernels[i].append(span)
    return Regions(
        np.concatenate([points, rims], dtype=np.float32),
        outlines,
        kernels,
        bounds[:, [[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.float32),
        heights.astype(np.float32),
        (USUAL_LENGTH * heights**2 / area).clip(1, MAX_WEIGHT).astype(np.float32),
        distances.astype(np.float32),
        np.flatnonzero([bool(k) for k in kernels]),
    )


def _spans(owners: NDArray[np.intp], count: int, offset: int) -> list[slice]:
    """Where the points of each of `count` shapes lie, given each point's shape."""
    ends = np.searchsorted(owners, np.arange(count + 1)) + offset
    return [slice(*each) for each in pairwise(ends.tolist())]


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
    ``weight`` (above 1 on short words), ``fine_print`` and ``fine_mask``.
    """
    placed = Placed(regions, warp, size)
    full, half, quarter = map(placed.fixed_points, (1, 2, 4))
    region = np.zeros((size, size), np.uint8)
    mask = np.ones((size // 2, size // 2), np.uint8)
    distance = np.zeros((size // 4, size // 4), np.float32)
    weight = np.ones(distance.shape, np.float32)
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
        if regions.weights[i] > 1:
            placed.fill(weight, quarter[outline], regions.weights[i])
        shrunk_by = max(regions.distances[i] * placed.scale - _FILL_BIAS, 0.2) / 2
        for kernel in kernels:
            placed.fill(region, full[kernel], 255)
            placed.fill(distance, quarter[kernel], shrunk_by)
    covered = cv2.resize(region, mask.shape, interpolation=cv2.INTER_AREA)
    return {
        "region": covered,
        "mask": mask | (covered > 0),
        "distance": distance,
        "weight": weight,
        "fine_print": fine_print,
        "fine_mask": fine_mask,
    }
