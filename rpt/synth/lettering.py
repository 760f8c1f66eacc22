"""How a sign's letters are made: painted, outlined, lit, carved or worn."""

from __future__ import annotations

from random import Random

import cv2
import numpy as np

from rpt.synth.canvas import Box, Canvas, Colour, any_colour, contrasting, grey, luminance, mix
from rpt.synth.textures import gradient, mottle
from rpt.synth.wear import blot

EFFECTS = {"": 48, "outline": 14, "shadow": 10, "glow": 6, "extrude": 12, "hollow": 4, "carved": 6}
LARGE = 24  # the font size from which letters bear less contrast, and more ornament


def letter(canvas: Canvas, rng: Random, mask: np.ndarray, box: Box, size: float) -> None:
    """Paint lettering so that it stands out from what is behind it, with a random effect."""
    behind = canvas.image[canvas.window(box)]
    if not behind.size:
        return
    means, spreads = cv2.meanStdDev(behind, mask=canvas.visible(mask, box))
    level, spread = luminance(means.ravel()), luminance(spreads.ravel())
    least = (70 if size > LARGE else 95) + spread
    ink = contrasting(rng, level, least)
    edge = contrasting(rng, luminance(ink), 110)
    effect = rng.choices(list(EFFECTS), list(EFFECTS.values()))[0]
    if spread > 34 and (size <= LARGE or rng.random() < 0.6):  # one colour may not show everywhere
        effect = rng.choice(("outline", "outline", "extrude" if size > LARGE else "outline"))
    reach = max(1, round(size * rng.uniform(0.025, 0.07)))
    if size > LARGE:
        mask = _worn(rng, _widened(mask, reach // 2) if rng.random() < 0.2 else mask, size)
    if effect == "outline":
        if size > LARGE and rng.random() < 0.3:
            canvas.paint(_widened(mask, reach + 1 + reach // 2), box.x, box.y, any_colour(rng))
        canvas.paint(_widened(mask, reach), box.x, box.y, edge)
    elif effect == "hollow" and size > 30:
        mask = _widened(mask, reach) - mask
    elif effect == "glow":
        halo = cv2.convertScaleAbs(cv2.blur(mask, (4 * reach + 1,) * 2), alpha=1.8)
        canvas.paint(halo, box.x, box.y, rng.choice((edge, mix(ink, edge, 0.6))))
    elif effect in ("shadow", "extrude") and size > 16:
        dx, dy = rng.choice((-1, 1, 1)), rng.choice((-1, 0, 1, 1))
        steps = range(1, reach * rng.randint(1, 2) + 2) if effect == "extrude" else [reach]
        side = np.maximum.reduce([np.roll(mask, (i * dy, i * dx), (0, 1)) for i in steps])
        side = cv2.blur(side, (reach | 1,) * 2) if effect == "shadow" else side
        shaded = rng.choice((edge, ink)) if effect == "extrude" else edge
        canvas.paint(side, box.x, box.y, mix(shaded, grey(0), 0.5 * (luminance(ink) > 110)))
    elif effect == "carved" and size > LARGE and spread < 20:
        moved = np.roll(mask, (reach, rng.choice((-reach, reach))), (0, 1))
        canvas.paint(cv2.subtract(mask, moved), box.x, box.y, mix(ink, grey(0), 0.8))
        canvas.paint(cv2.subtract(moved, mask) // 2, box.x, box.y, grey(255))
        mask = cv2.convertScaleAbs(mask, alpha=rng.uniform(0.2, 0.5))
    elif size > 18 and spread < 20 and rng.random() < 0.3:  # faded
        mask = cv2.convertScaleAbs(mask, alpha=rng.uniform(0.45, 0.8))
    other = contrasting(rng, level, least)
    varied = size > 20 and (luminance(other) > level) == (luminance(ink) > level)
    fill = _fill(rng, box, size, ink, other) if varied and rng.random() < 0.45 else ink
    canvas.paint(mask, box.x, box.y, fill)


def _widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(
        mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * min(reach, 7) + 1,) * 2)
    )


def _worn(rng: Random, mask: np.ndarray, size: float) -> np.ndarray:
    """Now and then, flaked paint or the dots of a display."""
    (h, w), luck = mask.shape, rng.random()
    if luck < 0.1:
        return blot(mask, rng)
    if luck >= 0.14:
        return mask
    pitch = max(round(size / rng.uniform(10, 18)), 3)
    kept = np.outer(np.arange(h) % pitch > 0, np.arange(w) % pitch > 0).clip(0.2, 1)
    return (mask * kept).astype(np.uint8)


def _fill(rng: Random, box: Box, size: float, a: Colour, b: Colour) -> np.ndarray:
    if rng.random() < 0.75:
        return rng.choice((gradient, gradient, mottle))(rng, box.w, box.h, a, b)
    bands = np.array([[rng.choice((a, b)) for _ in range(int(box.w / size * 1.5) + 1)]], np.uint8)
    return cv2.resize(bands, (box.w, box.h), interpolation=cv2.INTER_NEAREST)
