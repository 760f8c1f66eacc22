"""Pictures that are in memory already: PIL images and arrays."""

from __future__ import annotations

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from rpt_runtime.decoding.colour import TURNS, UPRIGHT, Turn, array_to_rgb, assemble
from rpt_runtime.decoding.encoded import ENDS_EARLY
from rpt_runtime.decoding.picture import Picture, Pixels, check_size
from rpt_runtime.decoding.strict import Strict
from rpt_runtime.errors import InputError, blaming


def from_array(array: np.ndarray) -> Picture:
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))
    typed = array.dtype.kind in "bf" or (array.dtype.kind == "u" and array.itemsize <= 2)
    if not (shaped and typed and array.size):
        raise InputError(
            "<array>",
            "expected shape [H, W] or [H, W, 1|3|4] (grey, RGB or RGBA) and type uint8, uint16, "
            f"bool or float, but got {list(array.shape)} of {array.dtype}",
        )
    size = array.shape[1], array.shape[0]
    return Picture("<array>", size, lambda scale: array_to_rgb(np.asarray(array)))


def from_image(image: Image.Image) -> Picture:
    """The frame that `image` is on. It is read now, as its owner may move on or close it."""
    name = "<image>"
    check_size(name, *image.size)
    if 0 in image.size:
        raise InputError(name, "the picture has no pixels")
    with blaming(name, "the PIL image is closed or damaged"), Strict(name):
        try:
            image.load()  # turns a TIFF and drops its tag, so it comes before `exif_turn`
        except OSError as error:
            if "truncated" in str(error).lower():
                raise InputError(name, ENDS_EARLY) from error
            raise
        return Picture.decoded(name, image_to_rgb(image, exif_turn(image)))


def exif_turn(image: Image.Image) -> Turn:
    try:
        # The base class's method, because the PNG one decodes the picture.
        return TURNS[Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)]
    except Exception:  # viewers show a picture with broken metadata as it is stored
        return UPRIGHT


def image_to_rgb(image: Image.Image, turn: Turn = UPRIGHT) -> Pixels:
    image.load()
    if image.mode[0] in "IF":
        return array_to_rgb(_deep_samples(image), turn)
    has_alpha = image.has_transparency_data
    mode = "RGBA" if has_alpha else "L" if image.mode in ("1", "L") else "RGB"

    def read(rows: slice) -> Pixels:
        whole = rows == slice(0, image.height)
        strip = image if whole else image.crop((0, rows.start, image.width, rows.stop))
        if strip.mode == "La":
            strip = strip.convert("LA")
        return np.asarray(strip if strip.mode == mode else strip.convert(mode))

    return assemble(read, image.size, has_alpha, turn)


def _deep_samples(image: Image.Image) -> np.ndarray:
    """Grey of more than 8 bits, with what Pillow leaves undone for it."""
    samples = np.asarray(image)
    if tags := getattr(image, "tag_v2", None):
        if image.mode == "I" and tags.get(SAMPLEFORMAT, (1,))[0] == 1:
            samples = samples.view(np.uint32)
        if tags.get(PHOTOMETRIC_INTERPRETATION) == 0:  # zero is white
            samples = -samples if image.mode == "F" else ~samples
    if isinstance(key := image.info.get("transparency"), int):
        samples = np.dstack([samples, samples != key])
    return samples
