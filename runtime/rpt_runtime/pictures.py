"""Decoding: any picture, page or frame becomes the RGB pixels that a viewer would show.

    pixels = read_picture("street.jpg")
    for page in read_pages("report.pdf"):
        print(page.index, page.pixels().shape)

Whatever is wrong with an input is an `InputError`. docs/inputs.md has the rules and limits.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from contextlib import closing

import numpy as np
from PIL import Image

from rpt_runtime.decoding.camera import read_camera
from rpt_runtime.decoding.encoded import Encoded, EncodedSource, open_encoded
from rpt_runtime.decoding.formats import VIDEO_KINDS
from rpt_runtime.decoding.heic import read_heic
from rpt_runtime.decoding.memory import from_array, from_image
from rpt_runtime.decoding.pdf import read_pdf
from rpt_runtime.decoding.picture import (
    MAX_FRAME_PIXELS,
    MAX_PAGES,
    MAX_PIXELS,
    MAX_SIDE,
    Picture,
    Pixels,
)
from rpt_runtime.decoding.stills import read_stills
from rpt_runtime.decoding.tiff import read_tiff
from rpt_runtime.decoding.video import read_video
from rpt_runtime.errors import InputError

__all__ = [
    "MAX_FRAME_PIXELS",
    "MAX_PAGES",
    "MAX_PIXELS",
    "MAX_SIDE",
    "PAGED_SUFFIXES",
    "PDF_DPI",
    "SUFFIXES",
    "VIDEO_SUFFIXES",
    "Picture",
    "Pixels",
    "Source",
    "open_picture",
    "read_pages",
    "read_picture",
]

Source = EncodedSource | Image.Image | np.ndarray
PDF_DPI = 200
# Suffixes only pick files out of folders. A file is read by its content.
SUFFIXES = frozenset(
    {".apng", ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg"}
    | {".mpo", ".png", ".tif", ".tiff", ".webp"}
)
PAGED_SUFFIXES = frozenset({".pdf"})
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ts", ".webm", ".wmv"}
)


def read_picture(source: Source) -> Pixels:
    """The RGB pixels [H, W, 3] of a single picture, at full size."""
    return open_picture(source).pixels()


def open_picture(source: Source) -> Picture:
    """A single picture. A still is decoded only when its pixels are asked for."""
    if isinstance(source, np.ndarray):
        return from_array(source)
    if isinstance(source, Image.Image):
        return from_image(source)
    encoded = open_encoded(source)
    if encoded.kind not in VIDEO_KINDS:
        with closing(_read_file(encoded, 0, PDF_DPI)) as pages:
            first = next(pages)
            if first.count in (1, None) and next(pages, None) is None:
                return first
    cause = "the file has several pages or frames; Detector.stream reads them all"
    raise InputError(encoded.name, cause)


def read_pages(
    source: Source | int, *, start: int = 0, dpi: float = PDF_DPI
) -> Generator[Picture, None, None]:
    """Every page or frame from index `start` on, one at a time. An `int` is a camera.

    A fault raises `InputError` after the pages before it. `dpi` applies to PDFs.
    """
    if start < 0 or not 0 < dpi < math.inf:
        raise ValueError(f"start must be 0 or more and dpi above 0, but got {start} and {dpi}")
    if isinstance(source, int):
        yield from read_camera(source, start)
    elif isinstance(source, np.ndarray | Image.Image):
        yield from [open_picture(source)][start:]
    else:
        yield from _read_file(open_encoded(source), start, dpi)


def _read_file(encoded: Encoded, start: int, dpi: float) -> Generator[Picture, None, None]:
    if encoded.kind == "PDF":
        yield from read_pdf(encoded, start, dpi)
    elif encoded.kind in VIDEO_KINDS:
        yield from read_video(encoded, start)
    else:
        reader = {"TIFF": read_tiff, "HEIC": read_heic}.get(encoded.kind, read_stills)
        yield from reader(encoded, start)
