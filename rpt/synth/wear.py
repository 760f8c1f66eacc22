"""What printers, scanners, cameras and codecs do to a picture."""

from __future__ import annotations

from random import Random

import cv2
import numpy as np
from PIL import Image

from rpt.data.augment import through_jpeg
from rpt.synth.canvas import Box, Canvas, Colour, flat, shift, warp
from rpt.synth.textures import noise


def pose(degrees: float, tilt_x: float = 0, tilt_y: float = 0, shear: float = 0) -> np.ndarray:
    """A homography about the origin; a tilt is the change in depth per pixel."""
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])
    return turn @ np.array([[1, shear, 0], [0, 1, 0], [tilt_x, tilt_y, 1]])


def skew(canvas: Canvas, rng: Random, around: Colour, degrees: float, tilt: float = 0) -> None:
    _, _, w, h = canvas.box
    view = pose(rng.gauss(0, degrees), rng.uniform(-tilt, tilt) / w, rng.uniform(-tilt, tilt) / h)
    matrix = shift(w / 2 + rng.gauss(0, 8), h / 2 + rng.gauss(0, 8)) @ view @ shift(-w / 2, -h / 2)
    canvas.move(warp(canvas.image, matrix, w, h, around), matrix)


def shade(image: np.ndarray, rng: Random, darkest: float) -> np.ndarray:
    """Uneven light."""
    levels = np.array([[[255 * rng.uniform(darkest, 1)] * 3] for _ in range(12)], np.uint8)
    light = cv2.resize(levels.reshape(3, 4, 3), image.shape[1::-1])
    return cv2.multiply(image, light, scale=1 / 240)


def grain(image: np.ndarray, rng: Random, strength: float, size: int = 0) -> np.ndarray:
    field = noise(rng, image.shape[1], image.shape[0], size)
    specks = cv2.cvtColor(cv2.convertScaleAbs(field, None, strength, 128), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(image, 1, specks, 1, -128)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def coarsen(image: np.ndarray, scale_x: float, scale_y: float) -> np.ndarray:
    height, width = image.shape[:2]
    small = (round(width * scale_x), round(height * scale_y))
    return cv2.resize(cv2.resize(image, small, interpolation=cv2.INTER_AREA), (width, height))


def fade(image: np.ndarray, rng: Random, paper: Colour) -> np.ndarray:
    """Thermal print that has lost its ink in patches and streaks."""
    h, w = image.shape[:2]
    kept = (0.78 + 0.1 * noise(rng, w, h, 40) + 0.1 * noise(rng, w, 1, 2)).clip(0.5, 1)
    return cv2.blendLinear(image, flat(w, h, paper), kept, 1 - kept)


def fax(image: np.ndarray, rng: Random, size: float) -> np.ndarray:
    """Black and white with specks, and strokes thickened or broken as far as ``size`` bears."""
    levels = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    h, w = levels.shape
    levels = blur(levels, min(size / 16, 1) * rng.uniform(0.35, 0.8)).astype(np.float32)
    paper = float(np.percentile(levels[::8, ::8], 80))
    # A fixed threshold would wipe out thin print, so set it by the darkest ink nearby.
    darkest = cv2.blur(cv2.erode(levels, np.ones((9, 9), np.uint8)), (5, 5))
    depth = np.maximum(paper - darkest, 70)
    ink = (paper - levels) / depth * (1 + noise(rng, w, h, 6) * rng.uniform(0, 0.2))
    ink += noise(rng, w, h) * rng.uniform(0.02, 0.14)
    black = (ink > rng.uniform(0.18, 0.76)) | (noise(rng, w, h, 2) > rng.uniform(2.8, 4.5))
    result = (~black).view(np.uint8) * np.uint8(255)
    return cv2.cvtColor(blur(result, rng.uniform(0.2, 0.7)), cv2.COLOR_GRAY2RGB)


def wobble(image: np.ndarray, rng: Random, reach: float) -> np.ndarray:
    """Uneven strokes, as from a pen, a typewriter or crumpled paper. Labels stay as they are."""
    h, w = image.shape[:2]
    grid = np.meshgrid(np.arange(w, dtype=np.float32), np.arange(h, dtype=np.float32))
    x, y = (each + noise(rng, w, h, 6) * np.float32(reach) for each in grid)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def blot(mask: np.ndarray, rng: Random) -> np.ndarray:
    """Ink that took only in patches."""
    kept = (noise(rng, mask.shape[1], len(mask), 2) + rng.uniform(1.1, 1.8)).clip(0.2, 1)
    return (mask * kept).astype(np.uint8)


def halftone(canvas: Canvas, rng: Random, size: float) -> None:
    """A shaded field, as the dots that a printer or a copier makes of it."""
    _, _, w, h = canvas.box
    field = Box(0, rng.randrange(h), w, round(size * rng.uniform(1.5, 12))).inset(rng.randint(0, 4))
    pitch = max(round(size * rng.uniform(0.15, 0.35)), 2)
    rows, columns = np.ogrid[: field.h, : field.w]
    regular = (rows % pitch == 0) & ((columns + rows // pitch) % pitch == 0)
    dots = rng.choice((regular, noise(rng, field.w, field.h) > rng.uniform(1.1, 1.9)))
    canvas.paint(dots * np.uint8(rng.randint(110, 230)), field.x, field.y, (0, 0, 0))


def publish(canvas: Canvas, rng: Random, zoom: float) -> None:
    """Compress a picture for the web, and enlarge it as a viewer or a closer look does."""
    luck = rng.random()
    if luck < 0.15:
        colours = Image.fromarray(canvas.image).quantize(
            rng.choice((32, 64, 128)), Image.Quantize.FASTOCTREE
        )
        dithered = Image.fromarray(canvas.image).quantize(palette=colours)
        canvas.image = np.array(dithered.convert("RGB"))
    elif luck < 0.6 and zoom > 1:
        canvas.image = through_jpeg(canvas.image, rng.randint(45, 90))
    if zoom > 1:
        width, height = round(canvas.box.w * zoom), round(canvas.box.h * zoom)
        canvas.resize(width, height, rng.choice((cv2.INTER_LINEAR,) * 3 + (cv2.INTER_CUBIC,)))


def stain(canvas: Canvas, rng: Random) -> None:
    spot = (noise(rng, canvas.box.w, canvas.box.h, 90) - rng.uniform(0.5, 1.5)).clip(0, 0.5)
    canvas.paint(cv2.convertScaleAbs(spot, None, rng.uniform(50, 150)), 0, 0, (140, 110, 60))
