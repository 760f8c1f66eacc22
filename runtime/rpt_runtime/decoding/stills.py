"""JPEG, PNG, WebP, BMP, GIF and AVIF, still or animated."""

from __future__ import annotations

import io
import re
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
from PIL import Image, ImageFile

from rpt_runtime.decoding import formats
from rpt_runtime.decoding.colour import UPRIGHT, Turn, array_to_rgb, turned_size
from rpt_runtime.decoding.encoded import ENDS_EARLY, HELD_BYTES, Encoded
from rpt_runtime.decoding.memory import exif_turn, image_to_rgb
from rpt_runtime.decoding.picture import (
    MAX_FRAME_PIXELS,
    Picture,
    Pixels,
    check_count,
    check_size,
)
from rpt_runtime.decoding.strict import Strict
from rpt_runtime.errors import InputError


def read_stills(encoded: Encoded, start: int) -> Iterator[Picture]:
    if picture := _plain_webp(encoded):
        yield from [picture][start:]
        return
    with encoded.blamed(), Strict(encoded.name), _reading(encoded) as file:
        count, whole = formats.gif_frames(file) if encoded.kind == "GIF" else (1, True)
        exif = formats.png_exif(file) if encoded.kind == "PNG" else b""
        image = Image.open(file, formats=[encoded.kind])
        if exif:
            image.info["exif"] = exif
        if encoded.kind in ("PNG", "WEBP", "AVIF"):  # a JPEG's further pictures are previews
            count = getattr(image, "n_frames", 1)
        turn = exif_turn(image)
    if count != 1 or not whole:
        yield from _frames(encoded, start, count, turn)
        if not whole:
            raise InputError(encoded.name, ENDS_EARLY)
    elif start == 0:
        yield Picture(encoded.name, turned_size(image.size, turn), _decoder(encoded, image, turn))


def _plain_webp(encoded: Encoded) -> Picture | None:
    """A lossy WebP without alpha or metadata, which OpenCV decodes faster than Pillow."""
    data = encoded.content
    if not (encoded.kind == "WEBP" and isinstance(data, bytes) and 30 < len(data) <= HELD_BYTES):
        return None
    if data[12:16] != b"VP8 " or data[23:26] != b"\x9d\x01\x2a" or encoded.is_cut():
        return None

    def decode(scale: float) -> Pixels:
        with encoded.blamed(), Strict(encoded.name):
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        if pixels is None:
            raise encoded.damaged()
        return array_to_rgb(pixels)

    width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    return Picture(encoded.name, (width, height), decode)


@contextmanager
def _reading(encoded: Encoded) -> Iterator[BinaryIO]:
    """Like `Encoded.open`, but a file in memory stays open."""
    file = encoded.open()
    try:
        yield file
    finally:
        if not isinstance(file, io.BytesIO):
            file.close()


def _decoder(encoded: Encoded, image: ImageFile.ImageFile, turn: Turn) -> Callable[[float], Pixels]:
    held = isinstance(encoded.content, bytes) and len(encoded.content) <= HELD_BYTES
    opened = [image] if held else []  # spares the first decode a second look at the header

    def decode(scale: float) -> Pixels:
        with encoded.blamed(), Strict(encoded.name), encoded.open() as file:
            image = opened.pop() if opened else Image.open(file, formats=[encoded.kind])
            if encoded.kind != "JPEG":
                return full_depth_to_rgb(encoded, image, turn)
            if held:
                image.decodermaxblock = HELD_BYTES  # one call, for one release of the GIL
            return _jpeg(image, scale, turn)

    return decode


def _jpeg(image: Image.Image, scale: float, turn: Turn) -> Pixels:
    width, height = image.size
    for factor in (8, 4, 2):
        exact = width % factor == height % factor == 0
        # At half size, the correction below would cost about what was saved.
        if factor * scale <= 1 and factor <= min(width, height) and (exact or factor > 2):
            image.draft(None, (width // factor, height // factor))
            break
    if image.size == (width, height) or exact:
        return image_to_rgb(image, turn)
    # The size was rounded up, so the last row and column reach past the picture's edge.
    x, y = width / factor / image.width, height / factor / image.height
    to_source = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])
    flags, border = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    fitted = cv2.warpAffine(image_to_rgb(image), to_source, image.size, None, flags, border)
    return array_to_rgb(fitted, turn)


def full_depth_to_rgb(encoded: Encoded, image: ImageFile.ImageFile, turn: Turn = UPRIGHT) -> Pixels:
    """Pillow keeps the top byte of 16-bit colour. Where that holds little, fetch the other too."""
    layout = _layout(image.tile[0]) if image.tile else ""
    if not re.fullmatch(r"(R|RGB[AX]?|LA);16[BLN]", layout):
        return image_to_rgb(image, turn)
    lows, highs = zip(*cast(Any, image.getextrema())[:3], strict=True)
    if max(highs) - min(lows) > 128:
        return image_to_rgb(image, turn)
    samples = np.asarray(image).astype(np.uint16)
    samples <<= 8
    with encoded.open() as file:
        again = Image.open(file, formats=[encoded.kind])
        again.seek(image.tell())
        again.tile = [_for_low_bytes(tile) for tile in again.tile]
        low = np.asarray(again)
    samples |= low[..., [1, 1, 1, 3]] if layout == "LA;16B" else low
    return array_to_rgb(samples, turn)


def _layout(tile: Any) -> str:
    """Pillow's raw mode, such as "RGB;16B"."""
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _for_low_bytes(tile: Any) -> Any:
    """Read with the wrong byte order, the low byte passes for the top one."""
    layout = _layout(tile)
    little = layout[-1] == "L" or (layout[-1] == "N" and sys.byteorder == "little")
    # There is no LA;16L, but RGBA takes the same four bytes as they come.
    swapped = "RGBA" if layout == "LA;16B" else layout[:-1] + ("B" if little else "L")
    return tile._replace(
        args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
    )


def _frames(encoded: Encoded, start: int, count: int, turn: Turn) -> Iterator[Picture]:
    name, elapsed = encoded.name, 0.0
    check_count(name, count)
    with encoded.blamed(), encoded.open() as file:
        with Strict(name):
            image = Image.open(file, formats=[encoded.kind])
        first = int(image.info.get("default_image", 0))  # a poster, outside the animation
        count -= first
        for index in range(count):
            with Strict(name):
                check_size(name, *image.size, MAX_FRAME_PIXELS)
                image.seek(first + index)
                check_size(name, *image.size, MAX_FRAME_PIXELS)  # a GIF frame can grow the canvas
                image.load()
                pixels = image_to_rgb(image, turn) if index >= start else None
            if pixels is not None:
                yield Picture.decoded(name, pixels, index=index, count=count, time=elapsed / 1000)
            elapsed += image.info.get("duration", 0)
