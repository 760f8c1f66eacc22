"""The pictures that an export is calibrated on and checked with."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rpt.synth.generate import make_picture
from rpt.synth.resources import Resources
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import SUFFIXES, Pixels, read_picture
from rpt_runtime.settings import Settings
from rpt_runtime.tiling import resize, round_up

CALIBRATION_PICTURES = 32
CALIBRATION_PIXELS = 400_000  # of each picture's middle
# Batch, height and width, in strides. None is the shape that the graph is traced at.
CHECK_SHAPES = ((1, 15, 20), (3, 9, 7), (1, 2, 19), (1, 1, 1))


def check_batches(resources: Resources, settings: Settings, most: int = 3) -> list[Pixels]:
    """Batches of at most `most` pictures, with sides that the network takes."""
    pictures = (make_picture(resources, 0, index).image for index in range(100))

    def side(strides: int) -> int:
        wanted = min(max(strides * settings.stride, settings.min_side), settings.max_side)
        return round_up(wanted, settings.stride)

    return [
        np.stack(
            [_middle(next(pictures), side(rows), side(columns)) for _ in range(min(batch, most))]
        )
        for batch, rows, columns in CHECK_SHAPES
    ]


def calibration_pictures(
    resources: Resources, folders: Sequence[Path], stride: int
) -> Iterator[Pixels]:
    """Evenly spread pictures of the folders, or generated ones if there are no folders."""
    paths = []
    for folder in folders:
        found = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES)
        if not found:
            raise InputError(folder, "not a folder with pictures in it")
        paths += found[:: math.ceil(len(found) * len(folders) / CALIBRATION_PICTURES)]
    generated = (make_picture(resources, 1, i).image for i in range(CALIBRATION_PICTURES))
    for pixels in map(read_picture, paths) if paths else generated:
        share = min(math.sqrt(CALIBRATION_PIXELS / pixels[..., 0].size), 1)
        height, width = (round_up(side * share, stride) for side in pixels.shape[:2])
        yield _middle(pixels, height, width)


def _middle(pixels: Pixels, height: int, width: int) -> Pixels:
    pixels = resize(pixels, max(width, pixels.shape[1]), max(height, pixels.shape[0]))
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])
