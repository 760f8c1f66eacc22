"""Decoding: any picture becomes the RGB pixels that a viewer would show."""

from __future__ import annotations

import os

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from rpt_runtime.errors import blaming

Pixels = NDArray[np.uint8]
SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
)


def read_picture(path: str | os.PathLike[str]) -> Pixels:
    with blaming(path, "not a picture, or a damaged one"), Image.open(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
