"""The label formats that MSRA-TD500, Total-Text and CTW1500 have to themselves."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np

from rpt.data.words import DONT_CARE, Word, checked_word
from rpt_runtime.errors import InputError, blaming

_ENTRY = re.compile(
    r"x:\s*\[\[([^]]*)\]\],\s*y:\s*\[\[([^]]*)\]\],\s*ornt:\s*\[[^]]*\],"
    r"\s*transcriptions:\s*\[(?:u?(['\"])(.*)\3)?\]\s*",
    re.DOTALL,
)
CTW_NUMBERS = 32  # a box, and 14 points from its corner
CTW_TEXT = "####"  # comes before the text of a line of 14 points


def turned_box(place: str, row: str) -> Word:
    """A line of MSRA-TD500."""
    with blaming(place, f"expected 'index difficult x y w h radians', found {row[:60]!r}"):
        _, difficult, x, y, width, height, angle = map(float, row.split())
        cos, sin = math.cos(angle), math.sin(angle)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2)
    centre = np.array([x + width / 2, y + height / 2])
    polygon = corners @ np.array([[cos, sin], [-sin, cos]]) + centre
    return checked_word(place, polygon, DONT_CARE if difficult else "", on_stored_pixels=True)


def total_text_entries(lines: Sequence[tuple[str, str]]) -> list[Word]:
    """Total-Text's text format, in which an entry may wrap over several lines."""
    starts = [i for i, (_, row) in enumerate(lines) if row.lstrip().startswith("x:")]
    words = []
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
        place = lines[start][0]
        match = _ENTRY.fullmatch(" ".join(row.strip() for _, row in lines[start:stop]))
        with blaming(place, "expected x: [[..]], y: [[..]], ornt: [..], transcriptions: [..]"):
            if match is None:
                raise ValueError(place)
            x, y = (np.array(match[i].split(), float) for i in (1, 2))
            words.append(_total_text_word(place, x, y, match[4] or ""))
    return words


def total_text_matrix(place: str, content: bytes) -> list[Word]:
    with blaming(place, "not a Total-Text .mat file, with polygt"):
        return [
            _total_text_word(place, x.ravel(), y.ravel(), "".join(text.ravel()))
            for _, x, _, y, text, *_ in load_matrices(place, io.BytesIO(content), "polygt")[0]
        ]


def _total_text_word(place: str, x: np.ndarray, y: np.ndarray, text: str) -> Word:
    text = DONT_CARE if text == "#" else text
    return checked_word(place, np.column_stack([x, y]), text, on_stored_pixels=True)


def load_matrices(place: str, file: BinaryIO, *names: str) -> list[Any]:
    if not find_spec("scipy"):
        raise InputError(place, "needs SciPy; in the checkout, run: pip install '.[papers]'")
    from scipy.io import loadmat

    content = loadmat(file, variable_names=names)
    return [content[name] for name in names]


def ctw_boxes(place: str, content: bytes) -> list[Word]:
    """CTW1500's XML."""
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{place}, line {error.position[0]}", "not well-formed XML") from error
    with blaming(place, "not CTW1500's XML, with an image and segs in each box"):
        (image,) = root.iter("image")
        return [
            checked_word(
                place,
                np.array(box.findtext("segs", "").split(","), float).reshape(-1, 2),
                box.findtext("label", "").strip(),
            )
            for box in image.iter("box")
        ]


def from_ctw_corners(rows: np.ndarray) -> np.ndarray | None:
    """The outlines [N, 14, 2], if these rows [N, 32] are boxes with points from their corners."""
    low, high, offsets = rows[:, :2], rows[:, 2:4], rows[:, 4:].reshape(-1, 14, 2)
    misfit = np.abs(offsets.min(1)) + np.abs(offsets.max(1) - (high - low))
    fitting = (misfit <= 2 + 0.1 * (high - low)).all(1)
    return offsets + low[:, None] if fitting.mean() > 0.5 else None
