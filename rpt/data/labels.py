"""Label files: ICDAR quads, polygons of any length, and MSRA-TD500's turned boxes."""

from __future__ import annotations

import math
import re
import zipfile
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rpt_runtime.errors import InputError, blaming

DONT_CARE = "###"
MAX_COORDINATE = 1e6
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_PREFIX = re.compile(r"^(poly_gt_|gt_|res_)")


@dataclass(frozen=True)
class Word:
    polygon: NDArray[np.float32]  # [points, 2]; public sets hold a few with under 3 points
    text: str = ""

    @property
    def ignored(self) -> bool:
        return self.text == DONT_CARE


class _Line(NamedTuple):
    place: str  # file and line number
    fields: list[str]
    numbers: int  # how many of the leading fields are numbers


def plain_name(stem: str) -> str:
    """The picture's name in a label file's name: ``gt_img_1`` belongs to ``img_1``."""
    return _PREFIX.sub("", stem)


def label_name(picture: PurePath, names: Container[str]) -> str:
    """The name that a picture's labels have among `names`, if they are there."""
    return picture.stem if picture.stem in names else plain_name(picture.stem)


def read_labels(source: Path) -> dict[str, list[Word]]:
    """Read every label file in a folder or zip, keyed by `plain_name`."""
    labels: dict[str, list[Word]] = {}
    comma_files: dict[str, list[_Line]] = {}
    for place, path, content in _label_files(source):
        name = plain_name(path.stem)
        if name in labels:
            raise InputError(place, f"a second label file for the picture {name}")
        with blaming(place, "not UTF-8 text; save it as UTF-8"):
            text = content.decode("utf-8-sig")
        rows = enumerate(re.split(r"\r\n?|\n", text), 1)
        lines = [(f"{place}, line {n}", row) for n, row in rows if row.strip(" \t,\x1a")]
        if path.suffix.lower() == ".gt":
            labels[name] = [_turned_box(*line) for line in lines]
        else:
            labels[name] = []
            comma_files[name] = [_split(*line) for line in lines]
    if not labels:
        raise InputError(source, "holds no label files (.txt or .gt)")

    # "...,6,000" is a quad's text or a fifth point. One line cannot tell, but the set can.
    worded = [x for lines in comma_files.values() for x in lines if x.numbers < len(x.fields)]
    quads = bool(worded) and all(line.numbers < 10 for line in worded)
    for name, comma_lines in comma_files.items():
        labels[name] = [_comma_word(line, quads, bool(worded)) for line in comma_lines]
    return labels


def _label_files(source: Path) -> Iterator[tuple[str, PurePosixPath, bytes]]:
    def wanted(path: PurePosixPath) -> bool:
        return path.suffix.lower() in (".txt", ".gt") and not path.name.startswith(".")

    if source.is_dir():
        for file in sorted(source.iterdir()):
            if wanted(path := PurePosixPath(file.name)):
                with blaming(file, "cannot be read"):
                    content = file.read_bytes()
                yield str(file), path, content
        return
    with blaming(source, "not a folder or a whole zip file"), zipfile.ZipFile(source) as archive:
        for member in sorted(archive.namelist()):
            if wanted(path := PurePosixPath(member)):
                yield f"{source}/{member}", path, archive.read(member)


def _split(place: str, row: str) -> _Line:
    fields = row.split(",")
    return _Line(place, fields, sum(1 for _ in takewhile(_NUMBER.fullmatch, fields)))


def _comma_word(line: _Line, quads: bool, has_text: bool) -> Word:
    count = 8 if quads else min(line.numbers, len(line.fields) - has_text) // 2 * 2
    rest = line.fields[count:]
    # Public sets have a few don't-care labels of one or two points. Any other short outline,
    # or one whose text goes on with numbers, has lost or mistyped a coordinate.
    too_few = count < 6 and [field.strip() for field in rest] != [DONT_CARE]
    word_after_number = len(rest) > 2 and _NUMBER.fullmatch(rest[-2]) and rest[-1][:1].isalpha()
    mistyped = (count < 8 and len(rest) > 1 and any(map(_NUMBER.fullmatch, rest))) or (
        word_after_number and not quads
    )
    if count == 0 or line.numbers < count or too_few or mistyped:
        row = ",".join(line.fields)
        raise InputError(line.place, f"expected x1,y1,...,xn,yn,text but found {row[:60]!r}")
    points = np.array(line.fields[:count], dtype=np.float64).reshape(-1, 2)
    return checked_word(line.place, points, ",".join(rest).strip())


def _turned_box(place: str, row: str) -> Word:
    fields = row.split()
    if len(fields) != 7 or not all(map(_NUMBER.fullmatch, fields)):
        raise InputError(place, f"expected 'index difficult x y w h radians', found {row[:60]!r}")
    _, difficult, x, y, width, height, angle = map(float, fields)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    centre = np.array([x + width / 2, y + height / 2])
    return checked_word(place, corners @ turn + centre, DONT_CARE if difficult else "")


def checked_word(place: str, points: NDArray[np.float64], text: str) -> Word:
    if not np.abs(points).max() <= MAX_COORDINATE:
        raise InputError(place, f"a coordinate is beyond {MAX_COORDINATE:,.0f}")
    return Word(points.astype(np.float32), text)
