"""The maps that the papers' models are taught to draw, at the crop's full size."""

from __future__ import annotations

import math

import cv2
import numpy as np

from rpt.data.targets import Placed, Points, Regions, Targets

THRESHOLDS = (0.3, 0.7)  # away from a word's outline, and on it


def draw_db_targets(regions: Regions, warp: Points, size: int) -> Targets:
    """Draw the words that the affine `warp` [2, 3] carries into a square crop.

    ``region`` holds the shrunk words and ``text`` the whole ones; ``mask`` is 0 on don't-care
    words. ``threshold`` counts where ``threshold_mask`` is 1: on and around each word.
    """
    placed = Placed(regions, warp, size)
    points = placed.fixed_points(1)
    region, text, near = (np.zeros((size, size), np.uint8) for _ in range(3))
    mask, closeness = np.ones_like(region), np.zeros((size, size), np.float32)
    for i, taught in placed.words():
        outline = regions.outlines[i]
        if not taught:
            placed.fill(mask, points[outline], 0)
            continue
        placed.fill(text, points[outline], 1)
        for kernel in regions.kernels[i]:
            placed.fill(region, points[kernel], 1)
        _draw_band(closeness, near, placed.points[outline], regions.distances[i] * placed.scale)
    low, high = THRESHOLDS
    return {
        "region": region,
        "text": text,
        "mask": mask | region,
        "threshold": low + (high - low) * closeness,
        "threshold_mask": near | text,
    }


def _draw_band(closeness: Points, near: np.ndarray, outline: Points, distance: float) -> None:
    """Closeness falls from 1 on the outline to 0 at `distance` on either side of it."""
    size, reach = len(near), math.ceil(distance) + 1
    # The window overhangs the crop, because an outline just outside it reaches in.
    low = np.maximum(outline.min(0).astype(int) - reach, -reach)
    high = np.minimum(outline.max(0).astype(int) + reach + 1, size + reach)
    window = np.ones((high - low)[::-1], np.uint8)
    cv2.polylines(window, [np.floor(outline - low).astype(np.int32)], True, (0,))
    away = cv2.distanceTransform(window, cv2.DIST_L2, cv2.DIST_MASK_5)
    (x0, y0), (x1, y1) = low.clip(0, size), high.clip(0, size)
    away = away[y0 - low[1] : y1 - low[1], x0 - low[0] : x1 - low[0]]
    np.maximum(closeness[y0:y1, x0:x1], 1 - away / distance, out=closeness[y0:y1, x0:x1])
    near[y0:y1, x0:x1] |= away <= distance
