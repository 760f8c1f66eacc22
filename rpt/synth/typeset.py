"""Set tokens into a line of ink, keeping the box of every word."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

import cv2
import numpy as np

from rpt.synth.corpus import SHAPED
from rpt.synth.fonts import Face, Glyph, glyph

# Between a word's ink and its label, across and down, in font sizes. A scan's faint edges need
# more room than a screen's sharp ones.
ON_SIGN, ON_PAPER, ON_SCREEN = (0.1, 0.1), (0.11, 0.16), (0.06, 0.07)
MIN_PADDING = 0.8  # above and below, in pixels
MIN_WIDTH = 0.25  # of a label before padding, in font sizes
MIN_GAP = 0.15  # between two words' ink, in font sizes

Raster = Literal["smooth", "hinted", "aliased", "dots"]


@dataclass(frozen=True)
class Style:
    face: Face
    size: float
    script: str = "latin"
    stretch: float = 1.0
    tracking: float = 0.0  # between letters, in font sizes
    space: float = 0.28  # between words, in font sizes
    raster: Raster = "smooth"
    initial: float = 1.0  # the size of a word's first letter, relative to the others
    typist: Random | None = None  # with one, each letter is struck as on a worn typewriter
    padding: tuple[float, float] = ON_SIGN

    def scaled(self, factor: float) -> Style:
        return replace(self, size=self.size * factor)


@dataclass(frozen=True)
class Line:
    mask: np.ndarray  # uint8 [height, width], cropped to the ink
    boxes: np.ndarray  # float [words, 4]: left, top, right and bottom of each label
    texts: list[str]
    baseline: float

    @property
    def width(self) -> int:
        return self.mask.shape[1]

    @property
    def height(self) -> int:
        return self.mask.shape[0]

    @property
    def quads(self) -> np.ndarray:
        """The labels as clockwise corners, [words, 4, 2]."""
        return self.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def set_line(tokens: Iterable[str], style: Style, width: float = math.inf) -> Line | None:
    """Set tokens up to the first that does not fit in ``width``. None if there is none."""
    raster = style.raster if style.size >= 8 and style.script == "latin" else "smooth"
    if raster == "dots":
        return _dot_matrix(tokens, style, width)
    # Scaling glyphs from three master sizes lets nearly all of them come from the cache.
    master = 24 if style.size <= 20 else 48 if style.size <= 56 else 112
    scale_x, scale_y = style.size * style.stretch / master, style.size / master
    if raster != "smooth" and style.size <= 20:
        master, scale_x, scale_y = round(style.size), 1, 1
    face, aliased, tracking = style.face, raster == "aliased", style.tracking * master
    space = (style.space + 2.5 * max(style.tracking, 0)) * master
    initial = master + 4 * round(master * (style.initial - 1) / 4)  # few sizes, for the cache

    placed: list[tuple[Glyph, int]] = []
    boxes, texts, start = [], [], 0
    for token in tokens:
        if not face.chars.issuperset(token):
            token = "".join(char for char in token if char in face.chars)
        pieces = [token] if style.script in SHAPED and token else token
        glyphs = [
            g
            for i, piece in enumerate(pieces)
            if (g := glyph(face, master if i else initial, piece, aliased))
        ]
        if not glyphs:
            continue
        if style.typist:
            glyphs = [_struck(g, style.typist, master) for g in glyphs]
        pen, xs = 0.0, []
        for g in glyphs:
            xs.append(round(pen) + g.left)
            pen += g.advance + tracking
        shift = start - min(xs)
        right = shift + max(x + g.right - g.left for x, g in zip(xs, glyphs, strict=True))
        if right * scale_x > width:
            break
        placed += [(g, x + shift) for x, g in zip(xs, glyphs, strict=True)]
        boxes.append((start, min(g.top for g in glyphs), right, max(g.bottom for g in glyphs)))
        texts.append(token)
        start = right + math.ceil(max(space + 0.05 * master, MIN_GAP * master / style.stretch))
    if not texts:
        return None

    top, bottom = min(box[1] for box in boxes), max(box[3] for box in boxes)
    # Resizing rounds the size, so leave enough blank for it to round up.
    shape = (bottom - top + int(0.6 / scale_y) + 1, boxes[-1][2] + int(0.6 / scale_x) + 1)
    mask: np.ndarray = np.zeros(shape, np.uint8)
    for g, x in placed:
        window = mask[g.top - top : g.bottom - top, x : x + g.right - g.left]
        np.maximum(window, g.mask, out=window)
    if (scale_x, scale_y) != (1, 1):
        method = cv2.INTER_AREA if max(scale_x, scale_y) <= 1 else cv2.INTER_LINEAR
        mask = cv2.resize(mask, None, fx=scale_x, fy=scale_y, interpolation=method)
    filled = _filled_out(np.array(boxes, float), face, master)
    ink = (filled - (0, top, 0, top)) * (scale_x, scale_y, scale_x, scale_y)
    return Line(mask, ink + _padding(style), texts, -top * scale_y)


def set_column(token: str, style: Style, gap: float = 0.15) -> Line | None:
    """Set one word with its characters upright, ``gap`` font sizes apart."""
    letters = [line for char in token if (line := set_line([char], style))]
    if not letters:
        return None
    block = stack(letters, round(style.size * gap), 0.5)
    box = np.array([[0, 0, block.width, block.height]]) + _padding(style)
    return Line(block.mask, box, ["".join(block.texts)], block.height)


def stack(lines: Sequence[Line], gap: int, align: float) -> Line:
    """Join lines into one block; ``align`` runs from 0 for flush left to 1 for flush right."""
    width = max(line.width for line in lines)
    gap = max(gap, -min(line.height for line in lines) // 4)  # lines may interlock a little
    mask = np.zeros((sum(line.height + gap for line in lines) - gap, width), np.uint8)
    boxes, y = [], 0
    for line in lines:
        x = round((width - line.width) * align)
        mask[y : y + line.height, x : x + line.width] |= line.mask
        boxes.append(line.boxes + np.array([x, y, x, y]))
        y += line.height + gap
    texts = [text for line in lines for text in line.texts]
    return Line(mask, np.concatenate(boxes), texts, lines[0].baseline)


def _struck(g: Glyph, rng: Random, size: int) -> Glyph:
    """The glyph a little off its place, and lighter or heavier."""
    x, y = (round(rng.gauss(0, spread * size)) for spread in (0.03, 0.02))
    mask = cv2.convertScaleAbs(g.mask, alpha=rng.triangular(0.55, 1.8, 1))
    return Glyph(mask, g.left + x, g.top + y, g.right + x, g.bottom + y, g.advance)


def _filled_out(boxes: np.ndarray, face: Face, size: int) -> np.ndarray:
    """Give "a", "-" and "1" boxes that reach from the baseline nearly to a capital's top."""
    if "H" in face.chars and (capital := glyph(face, size, "H")):
        boxes[:, 1] = boxes[:, 1].clip(max=0.9 * capital.top)
        boxes[:, 3] = boxes[:, 3].clip(min=min(capital.bottom, 0))
    lack = (MIN_WIDTH * size - (boxes[:, 2] - boxes[:, 0])).clip(0)
    return boxes + np.outer(lack, (-0.5, 0, 0.5, 0))


def _padding(style: Style) -> np.ndarray:
    across, down = (share * style.size for share in style.padding)
    down = max(down, MIN_PADDING)
    return np.array([-across, -down, across, down])


def _dot_matrix(tokens: Iterable[str], style: Style, width: float) -> Line | None:
    pitch = style.size / 11
    line = set_line(tokens, replace(style, size=11, raster="aliased"), width / pitch)
    if line is None:
        return None
    dot = np.array([[1, 1, 0], [1, 1, 0.3], [0, 0.3, 0]], np.float32)
    dots = cv2.resize(np.kron(line.mask, dot), None, None, pitch / 3, pitch / 3, cv2.INTER_AREA)
    mask = cv2.convertScaleAbs(dots, alpha=1.6)
    return Line(mask, line.boxes * pitch, line.texts, line.baseline * pitch)
