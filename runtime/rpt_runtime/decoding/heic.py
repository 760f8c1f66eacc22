"""HEIC, through the `heic` extra."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from rpt_runtime.decoding.encoded import Encoded
from rpt_runtime.decoding.memory import image_to_rgb
from rpt_runtime.decoding.picture import Picture, Pixels, check_count
from rpt_runtime.decoding.strict import Strict


def read_heic(encoded: Encoded, start: int) -> Iterator[Picture]:
    """libheif lists no thumbnail, depth map or gain map, and turns each picture itself."""
    encoded.require("pillow_heif", "heic")
    import pillow_heif

    with encoded.blamed(), encoded.open() as file:
        encoded.refuse_if_cut()
        data = file.read()
        sizes = [image.size for image in pillow_heif.open_heif(data)]
    check_count(encoded.name, len(sizes))

    def decode(index: int, scale: float) -> Pixels:
        # Opened anew, because an open file keeps every picture that was decoded from it.
        with encoded.blamed(), Strict(encoded.name):
            return image_to_rgb(pillow_heif.open_heif(data)[index].to_pillow())

    for index, size in enumerate(sizes[start:], start):
        yield Picture(encoded.name, size, partial(decode, index), index=index, count=len(sizes))
