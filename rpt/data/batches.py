"""An endless supply of training batches. Batch *n* depends only on the seed and *n*."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset
from tqdm import tqdm

from rpt.config import DataConfig
from rpt.data.augment import cut, random_warp, recolour
from rpt.data.datasets import Sample
from rpt.data.targets import Regions, draw_targets, shrink_words
from rpt_runtime.errors import RptError
from rpt_runtime.pictures import Pixels, read_picture


@dataclass(frozen=True)
class _Picture:
    path: Path
    regions: Regions
    pixels: Pixels | None  # None when the cache was full


class Batches(Dataset[dict[str, Tensor]]):
    def __init__(self, sets: Sequence[Sequence[Sample]], config: DataConfig, seed: int) -> None:
        if config.shares and len(config.shares) != len(sets):
            raise RptError(f"{len(config.shares)} shares are set for {len(sets)} --data folders")
        self.config, self.seed = config, seed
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
        self.room -= pixels.nbytes
        regions = shrink_words(sample.words, self.config.shrink)
        return _Picture(sample.picture, regions, pixels if self.room >= 0 else None)

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng((self.seed, step))
        count, size = self.config.batch, self.config.crop
        # Evenly spaced draws give every batch the same mix of the sets.
        draws = (np.arange(count) + rng.random(count)) / count * self.cumulative[-1]
        crops = []
        for index in np.searchsorted(self.cumulative, draws):
            picture = self.pictures[index]
            pixels = read_picture(picture.path) if picture.pixels is None else picture.pixels
            warp = random_warp(rng, pixels.shape, picture.regions, self.config)
            targets = draw_targets(picture.regions, warp, size)
            crops.append({"pixels": recolour(rng, cut(rng, pixels, warp, size)), **targets})
        return {name: torch.from_numpy(np.stack([c[name] for c in crops])) for name in crops[0]}
