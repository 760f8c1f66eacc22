"""Make numbered pictures and write them out as a labelled set.

>>> picture = make_picture(Resources.load(), seed=0, index=12)
>>> write_picture(picture, Path("synth"))
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import cv2
import numpy as np

from rpt.data.words import DONT_CARE
from rpt.synth import clutter, wear
from rpt.synth.backgrounds import background
from rpt.synth.canvas import Canvas, Label, any_colour, flat, grey
from rpt.synth.documents import document
from rpt.synth.fine_print import fine_print
from rpt.synth.logos import logo
from rpt.synth.resources import Resources
from rpt.synth.scenes import scene
from rpt.synth.screens import screen
from rpt_runtime.errors import InputError


def no_text(rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    if rng.random() < 0.6:
        canvas = Canvas(background(rng, resources.patches, width, height))
        clutter.scatter(canvas, rng, resources.fonts, rng.randint(0, 8))
    else:
        canvas = Canvas(flat(width, height, rng.choice((grey(255), grey(235), any_colour(rng)))))
        clutter.scatter(canvas, rng, resources.fonts, rng.randint(3, 40))
        if rng.random() < 0.3:
            canvas.image = wear.fax(canvas.image, rng, 12)
    canvas.image = wear.grain(canvas.image, rng, rng.uniform(0, 6))
    return canvas


# Each kind's share in per cent, and its maker.
KINDS: dict[str, tuple[int, Callable[[Random, Resources, int, int], Canvas]]] = {
    "scene": (37, scene),
    "article": (7, partial(document, "article")),
    "form": (13, partial(document, "form")),
    "table": (4, partial(document, "table")),
    "receipt": (6, partial(document, "receipt")),
    "screen": (7, partial(screen, "screen")),
    "banner": (11, partial(screen, "banner")),
    "logo": (9, logo),
    "fine": (3, fine_print),
    "empty": (3, no_text),
}


@dataclass(frozen=True)
class Picture:
    name: str
    image: np.ndarray  # uint8 RGB
    labels: list[Label]
    quality: int  # of its JPEG file


def _begin(seed: int, index: int) -> tuple[Random, str]:
    rng = Random(f"{seed}/{index}")
    return rng, rng.choices(list(KINDS), [share for share, _ in KINDS.values()])[0]


def picture_name(seed: int, index: int) -> str:
    return f"{_begin(seed, index)[1]}_{index:06}"


def make_picture(resources: Resources, seed: int, index: int) -> Picture:
    """Picture ``index`` of a series, whichever others were made before it."""
    rng, kind = _begin(seed, index)
    side, shape = rng.uniform(540, 660), math.exp(rng.uniform(-0.25, 0.25))
    canvas = KINDS[kind][1](rng, resources, round(side * shape), round(side / shape))
    quality = rng.randint(35, 70) if kind != "fine" and rng.random() < 0.25 else rng.randint(80, 95)
    return Picture(picture_name(seed, index), canvas.image, canvas.finish(), quality)


def draw_labels(picture: Picture) -> np.ndarray:
    """The picture with words outlined in green and don't-care regions in red."""
    image = picture.image.copy()
    for polygon, text in picture.labels:
        points = np.round((polygon - 0.5) * 16).astype(np.int32)
        colour = (255, 0, 0) if text == DONT_CARE else (0, 200, 0)
        cv2.polylines(image, [points], True, colour, 1, cv2.LINE_AA, 4)
    return image


def _paths(folder: Path, name: str, draw: bool) -> list[Path]:
    paths = [folder / "gt" / f"{name}.txt", folder / "images" / f"{name}.jpg"]
    return paths + [folder / "drawn" / f"{name}.png"] * draw


def check_free(folder: Path, seed: int, count: int, draw: bool = False) -> None:
    """Refuse a series that would run into a file, before any of it is written."""
    for index in range(count):
        for path in _paths(folder, picture_name(seed, index), draw):
            if path.exists():
                raise InputError(path, "already exists; choose another folder")


def write_picture(picture: Picture, folder: Path, draw: bool = False) -> None:
    """Write images/NAME.jpg, gt/NAME.txt and perhaps drawn/NAME.png, never over another file."""
    rows = [
        "".join([f"{value:.2f}," for value in polygon.ravel().tolist()]) + text + "\n"
        for polygon, text in picture.labels
    ]
    contents = [
        "".join(rows).encode(),
        _encode(".jpg", picture.image, cv2.IMWRITE_JPEG_QUALITY, picture.quality),
    ]
    if draw:
        contents.append(_encode(".png", draw_labels(picture)))
    for path, content in zip(_paths(folder, picture.name, draw), contents, strict=True):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise InputError(path, error.strerror or "cannot be written") from error


def _encode(suffix: str, image: np.ndarray, *options: int) -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()
