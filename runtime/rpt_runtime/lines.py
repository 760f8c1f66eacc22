"""Words joined into lines, straight, slanted or curved. No line crosses a gutter."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from rpt_runtime import _postproc
from rpt_runtime.reading_order import blocks, reading_order
from rpt_runtime.ribbons import Floats, ribbon

# Between one word's end and the next one's start, in the mean of their heights.
MAX_GAP = 1.2
MAX_OVERLAP = 0.7
MAX_STEP = 0.45  # up or down
MAX_HEIGHT_RATIO = 2.0
MAX_TURN = np.radians(50)
# The outline of a shorter word hardly shows which way it runs.
LONG = 1.5
# A word this much higher than wide is taken to run downwards.
UPRIGHT = 2.5
MAX_BEND = 0.35  # of a line that still comes out as a rectangle, in its heights
_DRAWN_HEIGHT = 12  # pixels, at which a curved line is drawn to be traced

Complex = NDArray[np.complex128]  # points and directions, as x + iy


@dataclass(frozen=True)
class _Ends:
    """Of each word: [N, 2], its start and its end."""

    places: Complex
    directions: Complex  # as long as they are certain
    heights: NDArray[np.float64]


def join_lines(
    polygons: list[Floats], scores: Floats, width: int, height: int
) -> tuple[list[Floats], Floats]:
    """Return the lines' polygons and scores, in reading order."""
    if not polygons:
        return polygons, scores
    quads = _postproc.quads(polygons, width=width, height=height)
    block_of = np.empty(len(polygons), np.intp)
    for number, block in enumerate(blocks(quads)):
        block_of[[i for row in block for i in row]] = number
    ribbons = [_running(ribbon(polygon)) for polygon in polygons]
    ends = _ends(ribbons)
    chains = _chains(len(polygons), _links(ends, block_of))

    lines, means = [], []
    for words in chains:
        parts = [polygons[i] for i in words]
        edges = np.concatenate([ribbons[i] for i in words])
        lines.append(_outline(parts, edges, width, height) if len(parts) > 1 else parts[0])
        means.append(scores[words].mean())
    line_quads = _postproc.quads(lines, width=width, height=height)
    firsts = block_of[[words[0] for words in chains]]
    by_block = np.argsort(firsts, kind="stable")
    groups = np.split(by_block, np.flatnonzero(np.diff(firsts[by_block])) + 1)
    order = np.concatenate([group[reading_order(line_quads[group])] for group in groups])
    return [lines[i] for i in order], np.array(means, np.float32)[order]


def _running(edges: Floats) -> Floats:
    """A quad starts at its top left, so an upright word's ribbon lies across it."""
    if len(edges) > 2:
        return edges
    (top_left, bottom_left), (top_right, bottom_right) = edges.tolist()
    if math.dist(top_left, bottom_left) < UPRIGHT * math.dist(top_left, top_right):
        return edges
    return np.array([[top_right, top_left], [bottom_right, bottom_left]], np.float32)


def _ends(ribbons: list[Floats]) -> _Ends:
    points = np.array([each[[0, 1, -2, -1]] for each in ribbons], np.float64) @ np.array([1, 1j])
    spine, heights = points.mean(2), np.abs(points[..., 0] - points[..., 1])[:, [0, 3]].clip(1e-3)
    directions = np.exp(1j * np.angle(spine[:, [1, 3]] - spine[:, [0, 2]]))
    lengths = np.abs(spine[:, [3]] - spine[:, [0]]) / heights
    certainty = (lengths - 1).clip(0.05, 3) * np.where(lengths < LONG, 0.3, 1)
    return _Ends(spine[:, [0, 3]], directions * certainty, heights)


def _links(ends: _Ends, block_of: NDArray[np.intp]) -> list[tuple[int, int]]:
    """The pairs of words of which the second may follow the first, the likeliest first."""
    reach = (1 + MAX_HEIGHT_RATIO) / 2 * math.hypot(MAX_GAP, MAX_STEP) * ends.heights[:, 1]
    a, b = _near(ends.places[:, 1], reach, ends.places[:, 0])
    heights = np.stack([ends.heights[a, 1], ends.heights[b, 0]])
    leaving, entering = ends.directions[a, 1], ends.directions[b, 0]
    course = np.exp(1j * np.angle(leaving + entering))
    jump = (ends.places[b, 0] - ends.places[a, 1]) / course / heights.mean(0)
    turn, ratio = np.abs(np.angle(entering / leaving)), heights.max(0) / heights.min(0)
    advances = ((ends.places[b, 1] - ends.places[a, 1]) / course).real > 0
    fits = (
        (block_of[a] == block_of[b])
        & advances
        & (jump.real > -MAX_OVERLAP)
        & (jump.real < MAX_GAP)
        & (np.abs(jump.imag) < MAX_STEP)
        & (turn < MAX_TURN)
        & (ratio < MAX_HEIGHT_RATIO)
    )
    cost = np.abs(jump.real) + 3 * np.abs(jump.imag) + turn + np.log(ratio)
    chosen = np.flatnonzero(fits)[np.argsort(cost[fits], kind="stable")]
    return list(zip(a[chosen].tolist(), b[chosen].tolist(), strict=True))


def _near(
    centres: Complex, reach: NDArray[np.float64], points: Complex
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pair each centre with the points in its square. Strips keep this linear in the words."""
    pitch, span = np.median(reach), np.ptp([points.real, centres.real]) + 2 * reach.max()
    keys = points.imag // pitch * span + points.real
    by_key = np.argsort(keys)
    centre, strip = _ranges((centres.imag - reach) // pitch, (centres.imag + reach) // pitch + 1)
    middles = strip * span + centres.real[centre]
    limits = (np.searchsorted(keys[by_key], middles + way * reach[centre]) for way in (-1, 1))
    search, place = _ranges(*limits)
    return centre[search], by_key[place]


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """All the numbers of all the ranges, each with the index of its range."""
    counts = (stops - starts).astype(np.intp)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (stops.astype(np.intp) - counts.cumsum())[owners]


def _chains(count: int, links: list[tuple[int, int]]) -> list[list[int]]:
    following: dict[int, int] = {}
    followers: set[int] = set()
    other_end = list(range(count))  # of a chain's first word its last, and the other way round
    for a, b in links:
        if a not in following and b not in followers and other_end[a] != b:
            following[a] = b
            followers.add(b)
            first, last = other_end[a], other_end[b]
            other_end[first], other_end[last] = last, first
    chains = [[first] for first in range(count) if first not in followers]
    for words in chains:
        while words[-1] in following:
            words.append(following[words[-1]])
    return chains


def _outline(words: list[Floats], edges: Floats, width: int, height: int) -> Floats:
    """One valid polygon inside the picture, round the words whose joined ribbons are `edges`."""
    points = edges @ np.array([1, 1j])
    spine, high = points.mean(1), float(np.abs(points[:, 0] - points[:, 1]).mean())
    offsets = (spine - spine[0]) * np.exp(-1j * np.angle(spine[-1] - spine[0]))
    bent = np.ptp(offsets.imag) > 2 * MAX_BEND * high
    if bent and (curved := _traced(edges, high, width, height)) is not None:
        return curved
    return _postproc.quads([np.concatenate(words)], width=width, height=height)[0]


def _traced(edges: Floats, high: float, width: int, height: int) -> Floats | None:
    """Draw the line's core as the network would, and have the post-processor grow it."""
    corners, step = edges.reshape(-1, 2), high / _DRAWN_HEIGHT
    low = np.floor(corners.min(0) - high).clip(0)
    size = (np.minimum(np.ceil(corners.max(0) + high), (width, height)) - low).astype(int)
    canvas = np.zeros(np.ceil(size[::-1] / step).astype(int), np.float32)
    spine, half = edges.mean(1, keepdims=True), (edges - edges.mean(1, keepdims=True)) / 2
    for end, inner in ((0, 1), (-1, -2)):
        inwards = spine[inner] - spine[end]
        spine[end] += inwards * min(high / 4 / max(float(np.linalg.norm(inwards)), 1e-6), 0.9)
    core = np.rint((spine + half - low) / step - 0.5).astype(np.int32)
    for i in range(len(core) - 1):
        cv2.fillConvexPoly(canvas, cv2.convexHull(core[i : i + 2].reshape(-1, 2)), (1.0,))
    points, offsets, _, _ = _postproc.extract(
        canvas,
        np.full_like(canvas, math.log(_DRAWN_HEIGHT / 4)),
        scale_x=step,
        scale_y=step,
        width=int(size[0]),
        height=int(size[1]),
        threshold=0.5,
        min_score=0,
        min_size=0,
        unclip_ratio=0,
        straight_fill=2,
    )
    # The picture's border may cut the core in two.
    return points + low if len(offsets) == 2 else None
