"""Backgrounds cut from the text-free parts of labelled photos, or made up."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import cv2
import numpy as np

from rpt.data.datasets import Sample, read_dataset, split
from rpt.synth.textures import texture
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import read_picture

PHOTOS_PER_SET = 1200
MIN_SIDE, MAX_SIDE = 128, 512  # of a patch


def read_patches(folders: Sequence[Path]) -> list[np.ndarray]:
    """One text-free patch from each of some of the sets' training photos."""
    patches = []
    for folder in folders:
        samples = split(read_dataset(folder))[0]
        chosen = Random(0).sample(samples, min(len(samples), PHOTOS_PER_SET))
        with ThreadPoolExecutor() as pool:
            cuts = list(pool.map(_patch_of, chosen))
        if not (found := [patch for patch in cuts if patch is not None]):
            raise InputError(folder, f"has no training photo with {MIN_SIDE} px free of text")
        patches += found
    return patches


def _patch_of(sample: Sample) -> np.ndarray | None:
    polygons = [word.polygon for word in sample.words]
    return clear_patch(Random(sample.picture.name), read_picture(sample.picture), polygons)


def clear_patch(
    rng: Random, photo: np.ndarray, polygons: Sequence[np.ndarray]
) -> np.ndarray | None:
    """The largest of many random rectangles that keep clear of every polygon."""
    height, width = photo.shape[:2]
    boxes = np.array([[*p.min(axis=0), *p.max(axis=0)] for p in polygons]).reshape(-1, 4)
    # Labels are drawn tight, and shadows and flourishes reach beyond them.
    margin = 8 + 0.25 * (boxes[:, 2:] - boxes[:, :2]).min(axis=1, keepdims=True)
    low, high = boxes[:, :2] - margin, boxes[:, 2:] + margin
    draws = np.random.default_rng(rng.getrandbits(32)).random((2, 400, 2))
    sizes = (draws[0] * (width, height)).astype(int)
    starts = (draws[1] * ((width, height) - sizes)).astype(int)
    touches = ((starts[:, None] < high) & ((starts + sizes)[:, None] > low)).all(axis=2).any(axis=1)
    scores = np.where(touches | (sizes.min(axis=1) < MIN_SIDE), 0, sizes.prod(axis=1))
    if not scores.any():
        return None
    (x, y), (w, h) = starts[scores.argmax()], sizes[scores.argmax()]
    scale = min(1, MAX_SIDE / float(np.sqrt(w * h)))
    return cv2.resize(photo[y : y + h, x : x + w], None, None, scale, scale, cv2.INTER_AREA)


def background(rng: Random, patches: Sequence[np.ndarray], width: int, height: int) -> np.ndarray:
    """A photo or a pattern, or several side by side."""
    if max(width, height) > 400 and rng.random() < 0.45:
        share = rng.uniform(0.25, 0.75)
        if width > height:
            cut = round(width * share)
            return np.hstack([background(rng, patches, w, height) for w in (cut, width - cut)])
        cut = round(height * share)
        return np.vstack([background(rng, patches, width, h) for h in (cut, height - cut)])
    if not patches or rng.random() < 0.2:
        return texture(rng, width, height)
    patch = rng.choice(patches)[:, :: rng.choice((1, -1))]
    cover = max(width / patch.shape[1], height / patch.shape[0])
    # Mirror a small patch instead of blowing it up, or sharpness alone would give the text away.
    scale = min(max(cover, 0.5) * rng.uniform(1, 1.4), rng.uniform(1, 2))
    image = cv2.resize(patch, None, fx=scale, fy=scale)
    lack_y, lack_x = max(height - image.shape[0], 0), max(width - image.shape[1], 0)
    image = cv2.copyMakeBorder(image, 0, lack_y, 0, lack_x, cv2.BORDER_REFLECT)
    y, x = rng.randint(0, image.shape[0] - height), rng.randint(0, image.shape[1] - width)
    return image[y : y + height, x : x + width].copy()
