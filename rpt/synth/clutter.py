"""Marks that sit among text and are not text."""

from __future__ import annotations

import math
from random import Random

import cv2
import numpy as np

from rpt.synth.canvas import Box, Canvas, Colour, any_colour, grey
from rpt.synth.fonts import Fonts


def _stamp(canvas: Canvas, mask: np.ndarray, x: int, y: int, size: int, ink: Colour) -> None:
    canvas.paint(cv2.resize(mask, (size, size), interpolation=cv2.INTER_AREA), x, y, ink)


def icon(canvas: Canvas, rng: Random, fonts: Fonts, x: int, y: int, size: int, ink: Colour) -> None:
    taken = canvas.taken[canvas.window(Box(x, y, size, size))]
    if size < 2 or taken.any():
        return
    mask = np.zeros((72, 72), np.uint8)
    if rng.random() < 0.75 and (pictogram := fonts.icon(rng)):
        ink_mask = pictogram.mask[:72, :72]
        top, left = (72 - ink_mask.shape[0]) // 2, (72 - ink_mask.shape[1]) // 2
        mask[top : top + ink_mask.shape[0], left : left + ink_mask.shape[1]] = ink_mask
    else:
        corners, dent = rng.choice((3, 4, 6, 10, 16)), rng.choice((34, 16))
        angles = np.arange(corners) * 2 * math.pi / corners + rng.choice((0, math.pi / 2))
        radii = np.where(np.arange(corners) % 2 * (corners > 6), dent, 34)
        points = 36 + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        cv2.fillPoly(mask, [points.astype(np.int32)], 255)
    if size > 14 and rng.random() < 0.2:
        mask = 255 - np.pad(mask, 14)
    _stamp(canvas, mask, x, y, size, ink)
    taken[:] = 1


def bullet(canvas: Canvas, rng: Random, x: int, y: int, size: int, ink: Colour) -> None:
    """A disc, a ring or a square, such as begins an item of a list."""
    mask = np.full((32, 32), 255 * (rng.random() < 0.2), np.uint8)
    cv2.circle(mask, (16, 16), 13, (255,), rng.choice((cv2.FILLED, 5)))
    _stamp(canvas, mask, x, y, size, ink)


def rule(canvas: Canvas, rng: Random, x: int, y: int, width: int, ink: Colour, size: float) -> None:
    """A solid, dotted, dashed, double or starred line to go with text of ``size``."""
    if width < 2:
        return
    pitch = max(3, round(size * 0.6))
    cell, kind = np.zeros((12, 12), np.uint8), rng.randrange(7)
    if kind < 3:
        canvas.rectangle(Box(x, y, width, rng.choice((1, 1, 2))), ink)
        return
    if kind == 3:
        cv2.circle(cell, (6, 6), 2, 255, cv2.FILLED)
    elif kind == 4:
        cell[5:8, 2:10] = 255
    elif kind == 5:
        cell[2:4, 1:11] = cell[7:9, 1:11] = 255
    else:
        for start, end in (((6, 1), (6, 11)), ((2, 3), (10, 9)), ((2, 9), (10, 3))):
            cv2.line(cell, start, end, 255, 1, cv2.LINE_AA)
    mark = cv2.resize(cell, (pitch, pitch), interpolation=cv2.INTER_AREA)
    canvas.paint(np.tile(mark, (1, width // pitch)), x, y - pitch // 2, ink)


def barcode(canvas: Canvas, rng: Random, box: Box, ink: Colour) -> None:
    """Bars, or a square code."""
    bits = np.random.default_rng(rng.getrandbits(32))
    if rng.random() < 0.55:
        width, height = min(box.w, rng.randint(80, 260)), min(box.h, rng.randint(14, 70))
        modules = bits.integers(0, 2, (1, width // rng.randint(1, 3) + 1), np.uint8)
    else:
        width = height = min(box.w, box.h, 130)
        modules = bits.integers(0, 2, (25, 25), np.uint8)
        for y, x in ((0, 0), (0, 18), (18, 0)):
            for ring, value in enumerate((1, 0, 1)):
                modules[y + ring : y + 7 - ring, x + ring : x + 7 - ring] = value
    mask = cv2.resize(modules * 255, (width, height), interpolation=cv2.INTER_AREA)
    canvas.paint(mask, box.x + rng.randint(0, box.w - width), box.y, ink)


def chart(canvas: Canvas, rng: Random, box: Box, ink: Colour) -> None:
    """Bars, curves, points or a pie."""
    view = Canvas(canvas.image[canvas.window(box)].copy())
    if not view.image.size:
        return
    kind, count, colour = rng.randrange(4), rng.randint(5, 30), rng.choice((ink, any_colour(rng)))
    step = box.w / count
    points = [(round((i + 0.2) * step), round(box.h * rng.uniform(0.1, 0.9))) for i in range(count)]
    if kind == 0:
        for x, y in points:
            view.rectangle(Box(x, y, max(round(step * 0.6), 1), box.h - y), colour)
    elif kind == 1:
        cv2.polylines(view.image, [np.array(points)], False, colour, rng.randint(1, 2), cv2.LINE_AA)
    elif kind == 2:
        for point in points:
            cv2.circle(view.image, point, 3, colour, rng.choice((1, -1)), cv2.LINE_AA)
    else:
        centre, radius = (box.w // 2, box.h // 2), min(box.w, box.h) // 2
        for end in (360, *sorted(rng.sample(range(360), 4), reverse=True)):
            cv2.ellipse(view.image, centre, (radius, radius), 0, 0, end, any_colour(rng), -1)
    if kind < 3:
        view.rectangle(view.box, ink, 1)
        for y in range(0, box.h, max(box.h // 5, 1)):
            view.rectangle(Box(0, y, rng.choice((4, box.w)), 1), ink)
    canvas.image[canvas.window(box)] = view.image


def scatter(canvas: Canvas, rng: Random, fonts: Fonts, count: int) -> None:
    """Strew marks of all kinds over a canvas that has no text yet."""
    for _ in range(count):
        x, y = rng.randrange(canvas.box.w), rng.randrange(canvas.box.h)
        box, ink = Box(x, y, rng.randint(40, 260), rng.randint(30, 130)), any_colour(rng)
        kind, size = rng.randrange(7), rng.randint(10, 56)
        if kind == 0:
            rng.choice((barcode, chart))(canvas, rng, box, ink)
        elif kind == 1:
            rule(canvas, rng, x, y, box.w, ink, size / 2)
        elif kind == 2:
            canvas.rectangle(box, ink, rng.choice((1, 3, cv2.FILLED)))
        else:
            for i in range(rng.choice((1, 1, 2, 5))):
                icon(canvas, rng, fonts, x + i * (size + size // 4), y, size, ink)


def wires(canvas: Canvas, rng: Random) -> None:
    """Thin lines right across the picture, text included: cables, folds or a scanner's streaks."""
    _, _, w, h = canvas.box
    ink, slant = grey(rng.choice((20, 60, 120, 230))), rng.choice((0, 0, 0.5))
    for _ in range(rng.randint(1, 5)):
        at, drift = rng.random(), rng.uniform(-slant, slant)
        ends = np.array([(0, at), (1, at + drift)])[:, :: rng.choice((1, -1))] * (w, h)
        cv2.polylines(canvas.image, [ends.astype(np.int32)], False, ink, 1, cv2.LINE_AA)
