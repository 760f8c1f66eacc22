"""One look: part of a picture, at one scale, through the network and the post-processor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray

from rpt_runtime import _postproc
from rpt_runtime.backends.protocol import Backend, Maps
from rpt_runtime.detections import Floats, upright_boxes
from rpt_runtime.pictures import Picture
from rpt_runtime.settings import Settings
from rpt_runtime.tiling import resize, round_up, run_tiled

Window = tuple[int, int, int, int]  # x0, y0, x1, y1 in the picture's pixels


@dataclass(frozen=True)
class Words:
    """Found words, in the picture's pixels."""

    polygons: list[Floats]
    scores: Floats
    distances: Floats  # unclip distances: about 0.3 of a word's height, curved or not

    @cached_property
    def boxes(self) -> Floats:
        return upright_boxes(self.polygons)

    def where(self, mask: NDArray[np.bool_]) -> Words:
        return Words(list(compress(self.polygons, mask)), self.scores[mask], self.distances[mask])

    def __add__(self, other: Words) -> Words:
        return Words(
            self.polygons + other.polygons,
            np.concatenate([self.scores, other.scores]),
            np.concatenate([self.distances, other.distances]),
        )


@dataclass(frozen=True)
class Look:
    window: Window
    scale: float
    words: Words
    maps: Maps  # each [h, w]; they cover the window, to the nearest cell

    @property
    def fine_print(self) -> Floats | None:
        """Where the network saw text too small to read, if it can tell."""
        return self.maps.get("fine_print")


def look(
    backend: Backend, settings: Settings, picture: Picture, window: Window, scale: float
) -> Look:
    x0, y0, x1, y1 = window
    decoded = picture.pixels(min(scale, 1.0))
    down, across = decoded.shape[0] / picture.height, decoded.shape[1] / picture.width
    top, left = int(y0 * down), int(x0 * across)
    part = decoded[top : round_up(y1 * down, 1), left : round_up(x1 * across, 1)]
    width, height = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
    maps = run_tiled(backend, resize(part, width, height))

    step = round_up(height, settings.stride) / len(maps["probability"])
    points, offsets, scores, distances = _postproc.extract(
        maps["probability"],
        maps.get("log_distance"),
        scale_x=step * (x1 - x0) / width,
        scale_y=step * (y1 - y0) / height,
        width=x1 - x0,
        height=y1 - y0,
        threshold=settings.threshold,
        min_score=settings.min_score,
        min_size=settings.min_size / step,
        unclip_ratio=settings.unclip_ratio,
        straight_fill=settings.straight_fill,
    )
    points += np.array([x0, y0], np.float32)
    words = Words([points[a:b] for a, b in pairwise(offsets.tolist())], scores, distances)
    for name, values in maps.items():
        cell = round_up(height, settings.stride) // len(values)
        maps[name] = values[: -(-height // cell), : -(-width // cell)]
    return Look(window, scale, words, maps)
