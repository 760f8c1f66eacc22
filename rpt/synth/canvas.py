"""A picture under construction, whose labels follow every change to its geometry."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from rpt.data.words import DONT_CARE
from rpt.synth.typeset import Line, Style, set_line

Colour = tuple[int, int, int]
STROKES = "|/.,'\"()"  # alone, these cannot be told from rules and specks


class Label(NamedTuple):
    polygon: np.ndarray  # float [points, 2], clockwise
    text: str


class Box(NamedTuple):
    x: int
    y: int
    w: int
    h: int

    @property
    def right(self) -> int:
        return self.x + self.w

    @property
    def bottom(self) -> int:
        return self.y + self.h

    def inset(self, margin: float) -> Box:
        m = round(margin)
        return Box(self.x + m, self.y + m, self.w - 2 * m, self.h - 2 * m)


def luminance(colour: Iterable[float]) -> float:
    red, green, blue, *_ = colour
    return 0.299 * red + 0.587 * green + 0.114 * blue


def grey(level: float) -> Colour:
    return (round(level),) * 3


def mix(a: Colour, b: Colour, share: float) -> Colour:
    red, green, blue = (round(p + (q - p) * share) for p, q in zip(a, b, strict=True))
    return red, green, blue


def any_colour(rng: Random) -> Colour:
    if rng.random() < 0.35:
        return grey(rng.choice((rng.uniform(0, 50), rng.uniform(215, 255), rng.uniform(0, 255))))
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.random() ** 0.6, rng.random() ** 0.4)
    return round(red * 255), round(green * 255), round(blue * 255)


def contrasting(rng: Random, behind: float, least: float = 90) -> Colour:
    """A colour at least ``least`` in luminance from ``behind``, or else black or white."""
    for _ in range(12):
        if abs(luminance(colour := any_colour(rng)) - behind) >= least:
            return colour
    return grey(0 if behind > 127 else 255)


def flat(width: int, height: int, colour: Colour) -> np.ndarray:
    return np.repeat(np.full((1, width, 3), colour, np.uint8), height, axis=0)


class Canvas:
    def __init__(self, image: np.ndarray) -> None:
        self.image = image  # uint8 RGB
        self.labels: list[Label] = []
        self.taken = np.zeros(image.shape[:2], np.uint8)  # where nothing more may be written

    @property
    def box(self) -> Box:
        return Box(0, 0, self.image.shape[1], self.image.shape[0])

    def window(self, box: Box) -> tuple[slice, slice]:
        x, y = max(box.x, 0), max(box.y, 0)
        return slice(y, max(box.bottom, y)), slice(x, max(box.right, x))

    def visible(self, mask: np.ndarray, box: Box) -> np.ndarray:
        """The part of a mask at ``box`` that lies on the canvas."""
        return mask[max(-box.y, 0) : self.box.h - box.y, max(-box.x, 0) : self.box.w - box.x]

    def paint(self, mask: np.ndarray, x: int, y: int, ink: Colour | np.ndarray) -> None:
        """Blend a colour, or a picture of the mask's size, through a mask."""
        box = Box(x, y, mask.shape[1], mask.shape[0])
        target = self.image[self.window(box)]
        if not target.size:
            return
        h, w = target.shape[:2]
        source = self.visible(ink, box) if isinstance(ink, np.ndarray) else flat(w, h, ink)
        alpha = self.visible(mask, box) * np.float32(1 / 255)
        target[:] = cv2.blendLinear(source, target, alpha, 1 - alpha)

    def rectangle(self, box: Box, colour: Colour, thickness: int = cv2.FILLED) -> None:
        if box.w > 0 and box.h > 0:
            cv2.rectangle(self.image, box[:2], (box.right - 1, box.bottom - 1), colour, thickness)

    def place(self, line: Line, x: int, y: int, ink: Colour, turns: int = 0) -> Box | None:
        """Paint and label a line after quarter turns to the left, unless something is there."""
        mask, quads = line.mask, line.quads
        for _ in range(turns):
            quads = np.stack([quads[..., 1], mask.shape[1] - quads[..., 0]], axis=-1)
            mask = np.rot90(mask)
        box = Box(x, y, mask.shape[1], mask.shape[0])
        taken = self.taken[self.window(box)]
        if taken.any():
            return None
        taken[:] = 1
        self.paint(mask, x, y, ink)
        self.labels += map(Label, quads + np.array([x, y]), line.texts)
        return box

    def label(self, line: Line, x: int, y: int) -> None:
        """Label a line that was painted by other means."""
        self.labels += map(Label, line.quads + np.array([x, y]), line.texts)

    def write(
        self, tokens: Iterable[str], style: Style, box: Box, ink: Colour, align: float = 0
    ) -> Box | None:
        """Write as many tokens as fit on one line in the middle of ``box``."""
        line = set_line(tokens, style, box.w)
        if line is None or line.height > box.h + 1:
            return None
        y = round(box.y + box.h / 2 + 0.3 * style.size - line.baseline)
        y = max(min(y, box.bottom - line.height), box.y)
        return self.place(line, round(box.x + (box.w - line.width) * align), y, ink)

    def move(self, image: np.ndarray, matrix: np.ndarray) -> None:
        """Swap the picture for one made from it by the homography ``matrix``."""
        self.image, self.taken = image, np.ones(image.shape[:2], np.uint8)
        if self.labels:
            polygons, texts = zip(*self.labels, strict=True)
            points = project(np.concatenate(polygons), matrix)
            ends = np.cumsum([len(polygon) for polygon in polygons]).tolist()
            spans = zip([0, *ends], ends, texts, strict=False)
            self.labels = [Label(points[start:end], text) for start, end, text in spans]

    def resize(self, width: int, height: int, method: int = cv2.INTER_AREA) -> None:
        matrix = np.diag([width / self.box.w, height / self.box.h, 1])
        self.move(cv2.resize(self.image, (width, height), interpolation=method), matrix)

    def finish(self) -> list[Label]:
        """The labels cut to the picture, with lone strokes and remnants as don't-care."""
        _, _, width, height = self.box
        labels = []
        for polygon, text in self.labels:
            if not all(0 <= x <= width and 0 <= y <= height for x, y in polygon.tolist()):
                whole, polygon = _area(polygon), _clip(polygon, width, height)
                if len(polygon) < 3 or _area(polygon) < 2:
                    continue
                if len(polygon) == 3:  # label files need four points
                    polygon = np.vstack([polygon, (polygon[0] + polygon[2]) / 2])
                text = text if _area(polygon) > 0.6 * whole else DONT_CARE
            labels.append(Label(polygon, text if text.strip(STROKES) else DONT_CARE))
        return labels


def project(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def warp(
    image: np.ndarray, matrix: np.ndarray, width: int, height: int, fill: Colour
) -> np.ndarray:
    """Apply a homography given in label coordinates, where pixel centres lie at halves."""
    matrix = shift(-0.5, -0.5) @ matrix @ shift(0.5, 0.5)
    return cv2.warpPerspective(image, matrix, (width, height), borderValue=fill)


def _area(polygon: np.ndarray) -> float:
    return cv2.contourArea(polygon.astype(np.float32))


def _clip(polygon: np.ndarray, width: int, height: int) -> np.ndarray:
    points = list(polygon)
    for axis, sign, edge in ((0, 1, 0), (1, 1, 0), (0, -1, width), (1, -1, height)):
        kept = []
        for a, b in zip(points, points[1:] + points[:1], strict=True):
            depth_a, depth_b = sign * (a[axis] - edge), sign * (b[axis] - edge)
            if depth_a >= 0:
                kept.append(a)
            if depth_a * depth_b < 0:
                kept.append(a + (b - a) * depth_a / (depth_a - depth_b))
        points = kept
    return np.array(points).reshape(-1, 2).clip(0, (width, height))
