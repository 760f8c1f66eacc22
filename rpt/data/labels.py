"""One label file for each picture: ICDAR's lines, polygons, and the public sets' own formats."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Container, Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

import numpy as np

from rpt.data import official
from rpt.data.words import DONT_CARE, Word, checked_word, numbered_lines
from rpt_runtime.errors import InputError, blaming

LABEL_SUFFIXES = (".txt", ".gt", ".mat", ".xml")
_NUMBER = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)
_NUMBERS = re.compile(f"(?:{_NUMBER.pattern},)*", re.ASCII)
_PREFIX = re.compile(r"^(poly_gt_|gt_|res_)")


class _Line(NamedTuple):
    place: str  # file and line number
    fields: list[str]
    numbers: int  # how many of the leading fields are numbers


def plain_name(stem: str) -> str:
    """The picture's name in a label file's name: ``gt_img_1`` belongs to ``img_1``."""
    return _PREFIX.sub("", stem)


def label_name(picture: PurePath, names: Container[str]) -> str:
    """The name that a picture's labels have among `names`, if they are there."""
    # CTW1500 has the labels of 1001.jpg in 0001001.txt.
    spellings = (name for name in (picture.stem, picture.stem.zfill(7)) if name in names)
    return next(spellings, plain_name(picture.stem))


def read_labels(source: Path) -> dict[str, list[Word]]:
    """Read every label file in a folder or zip, keyed by `plain_name`."""
    labels: dict[str, list[Word]] = {}
    comma_files: dict[str, list[_Line]] = {}
    for place, path, content in _label_files(source):
        name, suffix = plain_name(path.stem), path.suffix.lower()
        if name in labels:
            raise InputError(place, f"a second label file for the picture {name}")
        if suffix in (".mat", ".xml"):
            reader = official.total_text_matrix if suffix == ".mat" else official.ctw_boxes
            labels[name] = reader(place, content)
            continue
        lines = numbered_lines(place, content)
        if suffix == ".gt":
            labels[name] = [official.turned_box(*line) for line in lines]
        elif lines and lines[0][1].lstrip().startswith("x:"):
            labels[name] = official.total_text_entries(lines)
        else:
            labels[name] = []
            comma_files[name] = [_split(*line) for line in lines]
    if not labels:
        raise InputError(source, f"holds no label files ({', '.join(LABEL_SUFFIXES)})")
    words = iter(_comma_words([line for lines in comma_files.values() for line in lines]))
    return labels | {name: [next(words) for _ in lines] for name, lines in comma_files.items()}


def _comma_words(lines: list[_Line]) -> list[Word]:
    if lines and all(x.numbers == len(x.fields) == official.CTW_NUMBERS for x in lines):
        outlines = official.from_ctw_corners(np.array([x.fields for x in lines], float))
        if outlines is not None:
            return [
                checked_word(x.place, each, "") for x, each in zip(lines, outlines, strict=True)
            ]
    # "...,6,000" is a quad's text or a fifth point. One line cannot tell, but the set can.
    worded = [line for line in lines if line.numbers < len(line.fields)]
    quads = bool(worded) and all(line.numbers < 10 for line in worded)
    return [_comma_word(line, quads, bool(worded)) for line in lines]


def _label_files(source: Path) -> Iterator[tuple[str, PurePosixPath, bytes]]:
    def wanted(path: PurePosixPath) -> bool:
        return path.suffix.lower() in LABEL_SUFFIXES and not path.name.startswith(".")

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
    leading = _NUMBERS.match(f"{row},")
    numbers = leading[0].count(",") if leading else 0
    if numbers == 28 < len(fields) and fields[28].startswith(official.CTW_TEXT):
        fields[28:] = [",".join(fields[28:]).removeprefix(official.CTW_TEXT)]
    return _Line(place, fields, numbers)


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
