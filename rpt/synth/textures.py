"""Noise, gradients and the repeating patterns that detectors mistake for text."""

from __future__ import annotations

from functools import cache
from random import Random

import cv2
import numpy as np

from rpt.synth.canvas import Colour, any_colour, flat, mix

_TILE = 512


@cache
def _noise_tile(grain: int) -> np.ndarray:
    white = np.random.default_rng(grain).standard_normal((_TILE, _TILE))
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(_TILE), np.fft.fftfreq(_TILE)))
    tile = np.fft.irfft2(np.fft.rfft2(white) / (1 + (frequency * grain * 2) ** 2) ** 1.5)
    return np.tile(tile / tile.std(), (3, 3)).astype(np.float32)


def noise(rng: Random, width: int, height: int, grain: int = 0) -> np.ndarray:
    """Read-only noise of unit variance, float32 [height, width], in blobs ``grain`` px wide."""
    tile = _noise_tile(grain)[rng.randrange(_TILE) :, rng.randrange(_TILE) :]
    if height > len(tile) or width > tile.shape[1]:
        tile = np.pad(tile[:_TILE, :_TILE], ((0, height), (0, width)), "wrap")
    return tile[:height, :width]


def gradient(rng: Random, width: int, height: int, a: Colour, b: Colour) -> np.ndarray:
    shares = rng.choice(((0, 0, 1, 1), (0, 1, 0, 1), (0, 0.5, 0.5, 1)))
    corners = np.array([mix(a, b, share) for share in shares], np.uint8).reshape(2, 2, 3)
    return cv2.resize(corners, (width, height))


def mottle(rng: Random, width: int, height: int, a: Colour, b: Colour) -> np.ndarray:
    levels = cv2.convertScaleAbs(noise(rng, width, height, rng.choice((2, 6, 40))), None, 45, 128)
    return cv2.applyColorMap(levels, np.linspace(a, b, 256).astype(np.uint8)[:, None])


def foliage(rng: Random, width: int, height: int, a: Colour, b: Colour) -> np.ndarray:
    if rng.random() < 0.6:
        a, b = (15, rng.randint(20, 50), 10), (rng.randint(90, 190), rng.randint(150, 220), 80)
    image, size = mottle(rng, width, height, a, b), rng.randint(4, 18)
    for _ in range(min(width * height // size**2, 500)):
        x, y, colour = rng.randrange(width), rng.randrange(height), mix(a, b, rng.random())
        if rng.random() < 0.1:
            cv2.line(image, (x, y), (x + rng.randint(-50, 50), y + rng.randint(0, 90)), a, 2)
        axes = (rng.randint(2, size), rng.randint(1, size // 2))
        cv2.ellipse(image, (x, y), axes, rng.uniform(0, 180), 0, 360, colour, cv2.FILLED)
    return image


def lattice(rng: Random, width: int, height: int, a: Colour, b: Colour) -> np.ndarray:
    """Bricks, windows, stripes, grilles or rings, seen at an angle."""
    w, h, kind = rng.randint(6, 48), rng.randint(6, 40), rng.randrange(5)
    tile, bar = flat(6 * w, 4 * h, a), rng.randint(1, 3)
    for row in range(4):
        for column in range(-1, 6):
            x, y, colour = column * w, row * h, mix(b, a, rng.uniform(0, 0.5))
            if kind == 0:
                x += row % 2 * w // 2
                cv2.rectangle(tile, (x + bar, y + bar), (x + w - 1, y + h - 1), colour, cv2.FILLED)
            elif kind == 1:
                cv2.rectangle(tile, (x + w // 3, y + h // 3), (x + w - 1, y + h - 1), colour, -1)
                cv2.line(tile, (x + 2 * w // 3, y), (x + 2 * w // 3, y + h), a)
            elif kind == 2:
                cv2.rectangle(tile, (x, y), (x + w // (bar + 1), y + h), b, cv2.FILLED)
            elif kind == 3:
                cv2.line(tile, (x, y), (x + w, y + h), b, bar, cv2.LINE_AA)
                cv2.line(tile, (x + w, y), (x, y + h), b, bar, cv2.LINE_AA)
            else:
                cv2.circle(tile, (x + w // 2, y + h // 2), min(w, h) // 3, b, bar, cv2.LINE_AA)
    angle = rng.choice((0, 0, 90, rng.gauss(0, 20)))
    view = np.vstack([cv2.getRotationMatrix2D((0, 0), angle, 1), [rng.uniform(0, 8e-4), 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    tile = np.tile(tile, (1 + height // (8 * h), 1 + width // (12 * w), 1))
    return cv2.warpPerspective(tile, view, (width, height), None, flags, cv2.BORDER_WRAP)


def texture(rng: Random, width: int, height: int) -> np.ndarray:
    make = rng.choice((gradient, mottle, foliage, lattice, lattice, lattice))
    return make(rng, width, height, any_colour(rng), any_colour(rng))
