"""TIFF, with any number of pages."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from rpt_runtime.decoding.colour import TURNS, UPRIGHT, array_to_rgb, turned_size
from rpt_runtime.decoding.encoded import ENDS_EARLY, Encoded
from rpt_runtime.decoding.picture import Picture, Pixels, check_count, check_size
from rpt_runtime.decoding.stills import full_depth_to_rgb
from rpt_runtime.decoding.strict import Strict
from rpt_runtime.errors import InputError

Tag = ExifTags.Base
REDUCED_OR_MASK = 0b101  # bits of NewSubfileType


@dataclass(frozen=True)
class _Page:
    directory: int
    size: tuple[int, int]


def read_tiff(encoded: Encoded, start: int) -> Iterator[Picture]:
    name = encoded.name
    with encoded.blamed(), Strict(name), encoded.open() as file:
        pages, whole = _list_pages(name, file)

    def decode(scale: float) -> Pixels:
        with encoded.blamed(), encoded.open() as file:
            return _Reader(encoded, file).read(pages[0])

    if whole and not pages:
        raise encoded.damaged()
    if whole and len(pages) == 1 and start == 0:
        yield Picture(name, pages[0].size, decode)
        return
    count = len(pages) if whole else None
    with encoded.blamed(), encoded.open() as file:
        reader = _Reader(encoded, file)
        for index, page in enumerate(pages[start:], start):
            yield Picture.decoded(name, reader.read(page), index=index, count=count)
    if not whole:
        raise InputError(name, ENDS_EARLY)


def _list_pages(name: str, file: BinaryIO) -> tuple[list[_Page], bool]:
    """The pages whose data is all there, and whether the file has no others."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(16)
    if size < 16:
        return [], False
    header = header if b"+" in header[2:4] else header[:8]  # only BigTIFF's is this long
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)
    pages: list[_Page] = []
    previews: list[_Page] = []
    seen: set[int] = set()
    while (offset := tags.next) and offset not in seen:
        seen.add(offset)
        check_count(name, len(seen))
        file.seek(min(offset, size))
        tags = TiffImagePlugin.ImageFileDirectory_v2(header)
        tags.next = None  # stays so if the directory is cut
        tags.load(file)
        starts = tags.get(Tag.StripOffsets) or tags.get(Tag.TileOffsets, ())
        lengths = tags.get(Tag.StripByteCounts) or tags.get(Tag.TileByteCounts, ())
        ends = (start + length for start, length in zip(starts, lengths, strict=False))
        if tags.next is None or not starts or max(ends, default=0) > size:
            return pages, False
        turn = TURNS.get(tags.get(Tag.Orientation, 1), UPRIGHT)
        page = _Page(
            len(seen) - 1, turned_size((tags[Tag.ImageWidth], tags[Tag.ImageLength]), turn)
        )
        preview = (
            tags.get(Tag.NewSubfileType, 0) & REDUCED_OR_MASK or tags.get(Tag.SubfileType) == 2
        )
        (previews if preview else pages).append(page)
    # Where all that we can reach is a preview, the real picture is a camera's raw data.
    return pages or ([] if Tag.SubIFDs in tags else previews[:1]), True


class _Reader:
    """Keeps one image open, because finding a page anew means walking all before it."""

    def __init__(self, encoded: Encoded, file: BinaryIO) -> None:
        self.encoded, self.file = encoded, file
        self.image: ImageFile.ImageFile | None = None

    def read(self, page: _Page) -> Pixels:
        check_size(self.encoded.name, *page.size)
        with Strict(self.encoded.name):
            image, self.image = self.image, None
            with suppress(Image.UnidentifiedImageError, SyntaxError):
                image = image or Image.open(self.file, formats=["TIFF"])
                image.seek(page.directory)
                self.image = image
            # Both libraries apply the orientation themselves.
            if self.image is None:
                return array_to_rgb(self._with_opencv(page))
            return full_depth_to_rgb(self.encoded, self.image)

    def _with_opencv(self, page: _Page) -> np.ndarray:
        """For what Pillow has no mode for: 32-bit and float colour, and 64-bit grey."""
        content = self.encoded.content
        if isinstance(content, bytes):
            data = np.frombuffer(content, np.uint8)
        else:
            data = np.memmap(self.file, mode="r")
        span = page.directory, page.directory + 1
        _, (samples,) = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, None, span)
        if samples.ndim == 3 and samples.shape[2] > 2:
            samples[..., [0, 2]] = samples[..., [2, 0]]
        return samples
