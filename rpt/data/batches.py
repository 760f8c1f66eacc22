"""An endless supply of training batches. Batch *n* depends only on the seed and *n*."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset
from tqdm import tqdm

from rpt.config import Config
from rpt.data.augment import cut, random_warp, recolour
from rpt.data.datasets import Sample
from rpt.data.targets import Regions, draw_targets, shrink_words
from rpt_runtime.errors import RptError
from rpt_runtime.pictures import Pixels, read_picture
from rpt_runtime.scales import first_scale
from rpt_runtime.tiling import resize

USUAL_HEIGHT = 20  # of a word, in pixels


@dataclass(frozen=True)
class _Picture:
    path: Path
    size: tuple[int, int]  # the width and height at which it is trained on
    regions: Regions
    cached: Pixels | None

    def pixels(self) -> Pixels:
        return resize(read_picture(self.path), *self.size) if self.cached is None else self.cached


class Batches(Dataset[dict[str, Tensor]]):
    def __init__(self, sets: Sequence[Sequence[Sample]], whole: Config) -> None:
        config = whole.data
        if config.shares and len(config.shares) != len(sets):
            raise RptError(f"{len(config.shares)} shares are set for {len(sets)} --data folders")
        self.config, self.seed, self.first_look = config, whole.train.seed, whole.detect.pixels
        self.room = config.cache_gb * 2**30
        # Decoding everything now also reports a broken picture before any time is spent.
        samples = [sample for each in sets for sample in each]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            loading = pool.map(self._load, samples)
            self.pictures = list(tqdm(loading, "reading", len(samples), False, disable=None))

        shares = config.shares or [len(each) ** 0.5 for each in sets]
        # A picture with more words has more to teach, up to a point.
        weights = np.array([min(len(p.regions.cared), 16) + 1 for p in self.pictures]) ** 0.5
        parts = np.split(weights, np.cumsum([len(each) for each in sets])[:-1])
        chances = [part * share / part.sum() for part, share in zip(parts, shares, strict=True)]
        self.cumulative = np.concatenate(chances).cumsum()

    def _load(self, sample: Sample) -> _Picture:
        pixels = read_picture(sample.picture)
        height, width = pixels.shape[:2]
        regions = shrink_words(sample.words, self.config.shrink)
        # A large picture is reduced as the detector reduces it, unless its words are small.
        scale = first_scale(width, height, self.first_look)
        if len(regions.cared):
            scale = max(scale, USUAL_HEIGHT / float(np.median(regions.heights[regions.cared])))
        if scale < 1:
            size = max(round(width * scale), 1), max(round(height * scale), 1)
            factors = np.divide(size, (width, height), dtype=np.float32)
            words = [replace(word, polygon=word.polygon * factors) for word in sample.words]
            pixels, regions = resize(pixels, *size), shrink_words(words, self.config.shrink)
        self.room -= pixels.nbytes
        cached = pixels if self.room >= 0 else None
        return _Picture(sample.picture, (pixels.shape[1], pixels.shape[0]), regions, cached)

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng((self.seed, step))
        count, size = self.config.batch, self.config.crop
        # Evenly spaced draws give every batch the same mix of the sets.
        draws = (np.arange(count) + rng.random(count)) / count * self.cumulative[-1]
        crops = []
        for index in np.searchsorted(self.cumulative, draws):
            picture = self.pictures[index]
            pixels = picture.pixels()
            warp = random_warp(rng, pixels.shape, picture.regions, self.config)
            targets = draw_targets(picture.regions, warp, size)
            crops.append({"pixels": recolour(rng, cut(rng, pixels, warp, size)), **targets})
        return {name: torch.from_numpy(np.stack([c[name] for c in crops])) for name in crops[0]}
