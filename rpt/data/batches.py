"""An endless supply of training batches. Batch *n* depends only on the seed and *n*."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from rpt.architectures import EdgeConfig
from rpt.config import Config
from rpt.data.augment import cut, random_warp, recolour
from rpt.data.datasets import Sample
from rpt.data.db_targets import draw_db_targets
from rpt.data.targets import Regions, Targets, draw_targets, shrink_words
from rpt_runtime.errors import RptError
from rpt_runtime.pictures import Pixels, read_picture
from rpt_runtime.scales import first_scale
from rpt_runtime.tiling import resize

USUAL_HEIGHT = 20  # of a word, in pixels
MAX_PREPARED = 50_000  # pictures; those of a larger set are opened only when they are used


@dataclass(frozen=True)
class _Picture:
    size: tuple[int, int]  # the width and height at which it is trained on
    regions: Regions
    pixels: Pixels | None


class Batches:
    """With `parts` processes, each one gets its own `part` of every batch."""

    def __init__(
        self, sets: Sequence[Sequence[Sample]], whole: Config, part: int = 0, parts: int = 1
    ) -> None:
        config = whole.data
        if config.shares and len(config.shares) != len(sets):
            raise RptError(f"{len(config.shares)} shares are set for {len(sets)} --data folders")
        if config.batch % parts:
            raise RptError(f"a batch of {config.batch} does not divide among {parts} processes")
        self.config, self.seed, self.settings = config, whole.train.seed, whole.detect
        self.places = range(part, config.batch, parts)
        self.draw = draw_targets if isinstance(whole.network, EdgeConfig) else draw_db_targets
        self.room = config.cache_gb * 2**30
        self.samples = [sample for each in sets for sample in each]
        # Decoding now also reports a broken picture before any time is spent.
        early = [sample for each in sets if len(each) <= MAX_PREPARED for sample in each]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            pictures = tqdm(pool.map(self._keep, early), "reading", len(early), False, disable=None)
            self.prepared = {s.picture: picture for s, picture in zip(early, pictures, strict=True)}

        shares = config.shares or [len(each) ** 0.5 for each in sets]
        # A picture with more words has more to teach, up to a point.
        counts = [sum(not word.ignored for word in sample.words) for sample in self.samples]
        weights = (np.minimum(counts, 16) + 1) ** 0.5
        by_set = np.split(weights, np.cumsum([len(each) for each in sets])[:-1])
        chances = [each * share / each.sum() for each, share in zip(by_set, shares, strict=True)]
        self.cumulative = np.concatenate(chances).cumsum()

    def _keep(self, sample: Sample) -> _Picture:
        picture = self._load(sample)
        self.room -= 3 * picture.size[0] * picture.size[1]
        return picture if self.room >= 0 else replace(picture, pixels=None)

    def _load(self, sample: Sample) -> _Picture:
        pixels = read_picture(sample.picture)
        height, width = pixels.shape[:2]
        regions = shrink_words(sample.words, self.config.shrink)
        # A large picture is reduced as the detector reduces it, unless its words are small.
        scale = first_scale(width, height, self.settings)
        if len(regions.cared):
            scale = max(scale, USUAL_HEIGHT / float(np.median(regions.heights[regions.cared])))
        if scale < 1:
            size = max(round(width * scale), 1), max(round(height * scale), 1)
            factors = np.divide(size, (width, height), dtype=np.float32)
            words = [replace(word, polygon=word.polygon * factors) for word in sample.words]
            pixels, regions = resize(pixels, *size), shrink_words(words, self.config.shrink)
        return _Picture((pixels.shape[1], pixels.shape[0]), regions, pixels)

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        crops = list(self.crops(step))
        return {name: torch.from_numpy(np.stack([c[name] for c in crops])) for name in crops[0]}

    def crops(self, step: int) -> Iterator[Targets]:
        return (self._crop(step, place) for place in self.places)

    def _crop(self, step: int, place: int) -> Targets:
        rng, size = np.random.default_rng((self.seed, step, place)), self.config.crop
        # Evenly spaced draws give every batch the same mix of the sets.
        draw = (place + rng.random()) / self.config.batch * self.cumulative[-1]
        sample = self.samples[np.searchsorted(self.cumulative, draw)]
        picture = self.prepared.get(sample.picture) or self._load(sample)
        pixels = picture.pixels
        if pixels is None:
            pixels = resize(read_picture(sample.picture), *picture.size)
        warp = random_warp(rng, pixels.shape, picture.regions, self.config)
        crop = cut(rng, pixels, warp, size)
        crop = recolour(rng, crop) if self.config.recolour else crop
        return {"pixels": crop, **self.draw(picture.regions, warp, size)}
