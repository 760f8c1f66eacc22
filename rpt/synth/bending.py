"""The shapes that a sign's lines take: straight, on an arc, on a wave, or round a seal."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from rpt.synth.canvas import Label
from rpt.synth.typeset import Line

MAX_WORD_ANGLE = 2.2  # radians; seven points a side follow a word about this far
SEAL_ANGLES = (3.4, 2.2)  # the most that its upper and its lower line take of the circle

Bend = Callable[[np.ndarray], np.ndarray]


class Lettering(NamedTuple):
    mask: np.ndarray
    labels: list[Label]
    board: np.ndarray  # the outline of what it stands on, which reaches past the mask
    rings: tuple[np.ndarray, ...] = ()  # closed lines on the board


def straight(block: Line, margin: float) -> Lettering:
    labels = list(map(Label, block.quads, block.texts))
    return Lettering(block.mask, labels, _board(block, margin, 2))


def arc(block: Line, size: float, angle: float, margin: float) -> Lettering:
    """Bend a block through ``angle`` radians: a rainbow if positive, a smile if negative."""
    radius = math.copysign(max(block.width / abs(angle), 1.5 * block.height), angle)
    bend = _onto_circle(block, radius)
    labels = _labels(block, size, bend)
    points = np.concatenate([label.polygon for label in labels])
    low, high = np.floor(points.min(axis=0) - 2), points.max(axis=0) + 2
    return Lettering(
        _ink_on_circle(block, radius, low, high),
        [Label(polygon - low, text) for polygon, text in labels],
        bend(_board(block, margin)) - low,
    )


def wave(block: Line, size: float, period: float, phase: float, margin: float) -> Lettering:
    swing = period / 14

    def drop(x: np.ndarray) -> np.ndarray:
        return swing * (1 + np.sin(x * (2 * math.pi / period) + phase))

    def bend(points: np.ndarray) -> np.ndarray:
        return points + np.outer(drop(points[:, 0]), (0, 1))

    sides = (block.width, block.height + 2 * swing + 1)
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in sides))
    mask = cv2.remap(block.mask, x, y - drop(x[:1] + 0.5), cv2.INTER_LINEAR)
    return Lettering(mask, _labels(block, size, bend), bend(_board(block, margin)))


def seal(upper: Line, lower: Line, middle: Line | None, size: float, margin: float) -> Lettering:
    """Two lines round a disc, and a block in its middle if that fits."""
    band = max(upper.height, lower.height) / 2
    radius = 4 * band
    for line, angle in zip((upper, lower), SEAL_ANGLES, strict=True):
        radius = max(radius, line.width / angle, longest_word(line) / MAX_WORD_ANGLE)
    half = math.ceil(radius + band + 2)
    high = np.full(2, half)
    mask, labels = np.zeros((2 * half, 2 * half), np.uint8), []
    for line, signed in ((upper, radius), (lower, -radius)):
        mask |= _ink_on_circle(line, signed, -high, high)
        labels += [Label(p + half, t) for p, t in _labels(line, size, _onto_circle(line, signed))]
    inner, outer = radius - band - margin / 2, radius + band + margin / 2
    if middle and math.hypot(middle.width, middle.height) < 2 * inner - 4:
        x, y = half - middle.width // 2, half - middle.height // 2
        mask[y : y + middle.height, x : x + middle.width] |= middle.mask
        labels += map(Label, middle.quads + np.array([x, y]), middle.texts)
    turns = np.linspace(0, 2 * math.pi, 64, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    board, *rings = (half + reach * circle for reach in (outer + margin / 2, outer, inner))
    return Lettering(mask, labels, board, tuple(rings))


def longest_word(block: Line) -> float:
    return float((block.boxes[:, 2] - block.boxes[:, 0]).max())


def _board(block: Line, margin: float, count: int = 24) -> np.ndarray:
    box = np.array([-margin, -margin, block.width + margin, block.height + margin])
    return _outline(box, count)


def _outline(box: np.ndarray, count: int) -> np.ndarray:
    """A box with ``count`` points along its top and as many along its bottom."""
    left, top, right, bottom = box
    xs = np.linspace(left, right, count)
    return np.array([(x, top) for x in xs] + [(x, bottom) for x in xs[::-1]])


def _labels(block: Line, size: float, bend: Bend) -> list[Label]:
    return [
        Label(bend(_outline(box, int(np.clip((box[2] - box[0]) / size + 3, 4, 7)))), text)
        for box, text in zip(block.boxes, block.texts, strict=True)
    ]


def _onto_circle(block: Line, radius: float) -> Bend:
    """The circle lies about the origin. A negative radius takes its lower part."""

    def bend(points: np.ndarray) -> np.ndarray:
        turn = (points[:, 0] - block.width / 2) / radius
        reach = radius + block.height / 2 - points[:, 1]
        return np.stack([reach * np.sin(turn), -reach * np.cos(turn)], axis=1)

    return bend


def _ink_on_circle(block: Line, radius: float, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The mask as `_onto_circle` bends it, between the corners ``low`` and ``high``."""
    x, y = np.meshgrid(*(np.arange(low[i] + 0.5, high[i], dtype=np.float32) for i in (0, 1)))
    sign = math.copysign(1, radius)
    source_x = np.arctan2(sign * x, -sign * y) * radius + (block.width / 2 - 0.5)
    source_y = (radius + block.height / 2 - 0.5) - sign * np.sqrt(x * x + y * y)
    return cv2.remap(block.mask, source_x, source_y, cv2.INTER_LINEAR)
