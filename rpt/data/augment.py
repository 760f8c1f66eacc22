"""Random crops. One affine warp scales, turns and cuts; then the colours change."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.random import Generator

from rpt.config import DataConfig
from rpt.data.targets import Points, Regions
from rpt.data.words import box_corners
from rpt_runtime.pictures import Pixels

ON_A_WORD = 0.8
# The detector pads only to the right and below, so many crops leave no border left or above.
IN_THE_CORNER = 0.5
# Some crops bring their word to any height that the network should know, in pixels.
ANY_HEIGHT, HEIGHTS = 0.2, (8.0, 160.0)

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_warp(
    rng: Generator, shape: tuple[int, ...], regions: Regions, config: DataConfig
) -> Points:
    """Choose the affine map [2, 3] from a picture to its crop."""
    sides = np.array([shape[1], shape[0]])
    scale = _log_uniform(rng, config.min_scale, config.max_scale)
    if len(regions.cared) and rng.random() < ON_A_WORD:
        word = regions.cared[rng.integers(len(regions.cared))]
        if rng.random() < ANY_HEIGHT:
            scale = min(max(_log_uniform(rng, *HEIGHTS) / regions.heights[word], 0.34), 3.5)
        centre = regions.boxes[word].mean(0) + rng.uniform(-0.4, 0.4, 2) * config.crop / scale
    else:
        centre = rng.random(2) * sides
    # Pixels outside the picture teach nothing, so the crop may only just overhang it.
    margin = np.minimum(0.45 * config.crop / scale, sides / 2)
    centre = np.clip(centre, margin, sides - margin)

    spread = rng.choice((0.0, 12.0, 45.0, 180.0), p=(0.35, 0.44, 0.16, 0.05))
    angle = math.radians(rng.uniform(-1, 1) * min(spread, config.max_turn))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    stretch = _log_uniform(rng, 0.87, 1.15)
    shear = rng.uniform(-0.2, 0.2) if rng.random() < 0.2 else 0.0
    mirror, flip = np.where(rng.random(2) < (config.mirror, config.flip), -1, 1)
    linear = scale * turn @ np.array([[mirror * stretch, shear], [0, flip / stretch]])
    shift = config.crop / 2 - linear @ centre
    if rng.random() < IN_THE_CORNER:
        corners = np.array(box_corners(0, 0, *sides)) @ linear.T
        shift = np.minimum(shift, -corners.min(0))
    return np.column_stack([linear, shift]).astype(np.float32)


def cut(rng: Generator, pixels: Pixels, warp: Points, size: int) -> Pixels:
    # Bilinear sampling skips pixels when it reduces by much, so cut larger and then average.
    factor = 2 if np.hypot(*warp[0, :2]) < 0.55 else 1
    matrix = warp * factor
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from pixel centres
    border = rng.integers(0, 256, 3).tolist() if rng.random() < 0.5 else [128] * 3
    crop = cv2.warpAffine(pixels, matrix, (size * factor, size * factor), borderValue=border)
    if factor > 1:
        crop = cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)
    return np.asarray(crop, np.uint8)


def through_jpeg(pixels: cv2.typing.MatLike, quality: int) -> Pixels:
    _, packed = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR), np.uint8)


def recolour(rng: Generator, pixels: Pixels) -> Pixels:
    """Change light, colour, sharpness and noise, as another camera would."""
    crop: cv2.typing.MatLike = pixels
    if rng.random() < 0.5:
        saturation = 0.0 if rng.random() < 0.2 else rng.uniform(0.5, 1.5)
        mix = saturation * np.eye(3) + (1 - saturation) / 3
        crop = cv2.transform(crop, rng.permutation(mix) if rng.random() < 0.5 else mix)
    if rng.random() < 0.8:
        levels = _LEVELS ** _log_uniform(rng, 0.65, 1.5)
        gain = _log_uniform(rng, 0.55, 1.35) * rng.uniform(0.92, 1.08, 3)
        levels = (levels - 0.5) * gain + 0.5 + rng.uniform(-0.15, 0.15)
        levels = 1 - levels if rng.random() < 0.08 else levels
        crop = cv2.LUT(crop, (levels.clip(0, 1) * 255).astype(np.uint8))
    flaw = rng.random()
    if flaw < 0.12:
        crop = cv2.GaussianBlur(crop, (5, 5), rng.uniform(0.3, 1.3), sigmaY=rng.uniform(0.3, 1.0))
    elif flaw < 0.2:
        noise = np.frombuffer(rng.bytes(crop.size), np.uint8).reshape(crop.shape)
        amount = rng.uniform(0.02, 0.15)
        crop = cv2.addWeighted(crop, 1, noise, amount, -128 * amount)
    elif flaw < 0.28:
        crop = through_jpeg(crop, int(rng.integers(25, 80)))
    return np.asarray(crop, np.uint8)
