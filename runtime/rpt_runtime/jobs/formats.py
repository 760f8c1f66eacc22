"""Results in other programs' formats. Each is made from the records that JSON Lines holds."""

from __future__ import annotations

import csv
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import BinaryIO

import cv2
import numpy as np

from rpt_runtime.jobs.results import Record, write_whole

Write = Callable[[Record], object]
PLACEHOLDER = "text"  # where a format wants a word's text or its class


class Text:
    """What `csv` and the other formats write to."""

    def __init__(self, file: BinaryIO) -> None:
        self.write = partial(write_whole, file)


def _from(home: Path | None, source: str) -> str:
    """A picture's path as it is seen from the folder of its labels."""
    if home is None or source == "-":
        return source
    picture = Path(os.path.realpath(Path(source).parent)) / Path(source).name
    # No relative path leads to another of Windows' drives.
    near = picture.drive == home.resolve().drive
    return PurePath(os.path.relpath(picture, home.resolve()) if near else picture).as_posix()


def _flat(polygon: list[list[float]]) -> list[float]:
    return [value for point in polygon for value in point]


def _box(polygon: list[list[float]]) -> tuple[float, float, float, float]:
    x, y = zip(*polygon, strict=True)
    return min(x), min(y), max(x), max(y)


def icdar(record: Record, home: Path) -> str:
    """Whole numbers, as ICDAR's own scripts need. A comma ends a longer outline's numbers."""
    outlines = (_flat(each["polygon"]) for each in record["detections"])
    return "".join(",".join(str(round(v)) for v in o) + "," * (len(o) > 8) + "\n" for o in outlines)


def labelme(record: Record, home: Path) -> str:
    shapes = [
        {
            "label": PLACEHOLDER,
            "points": each["polygon"],
            "group_id": None,
            "description": f"score {each['score']}",
            "shape_type": "polygon",
            "flags": {},
        }
        for each in record["detections"]
    ]
    content = {
        "version": "5.0.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": _from(home, record["source"]),
        "imageData": None,
        "imageHeight": record["height"],
        "imageWidth": record["width"],
    }
    return json.dumps(content) + "\n"


@contextmanager
def paddle(file: Text, home: Path | None) -> Iterator[Write]:
    def write(record: Record) -> None:
        if "error" not in record:
            shapes = [
                {"transcription": PLACEHOLDER, "points": np.rint(x["polygon"]).astype(int).tolist()}
                for x in record["detections"]
            ]
            file.write(f"{_from(home, record['source'])}\t{json.dumps(shapes)}\n")

    yield write


@contextmanager
def coco(file: Text, home: Path | None) -> Iterator[Write]:
    images = annotations = 0

    def write(record: Record) -> None:
        nonlocal images, annotations
        if "error" in record:
            return
        images += 1
        image = {"id": images, "file_name": _from(home, record["source"])}
        image |= {"width": record["width"], "height": record["height"]}
        file.write(f"{',' * (images > 1)}\n{json.dumps(image)}")
        for each in record["detections"]:
            annotations += 1
            x0, y0, x1, y1 = _box(each["polygon"])
            annotation = {
                "id": annotations,
                "image_id": images,
                "category_id": 1,
                "segmentation": [_flat(each["polygon"])],
                "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
                "area": round(cv2.contourArea(np.array(each["polygon"], np.float32)), 2),
                "iscrowd": 0,
                "score": each["score"],
            }
            waiting.write(f"{',' * (annotations > 1)}\n{json.dumps(annotation)}")

    categories = json.dumps([{"id": 1, "name": PLACEHOLDER}])
    with tempfile.TemporaryFile("w+") as waiting:  # so that memory stays flat
        file.write(f'{{"info": {{}}, "categories": {categories}, "images": [')
        try:
            yield write
        finally:
            file.write('\n], "annotations": [')
            waiting.seek(0)
            for line in waiting:
                file.write(line)
            file.write("\n]}\n")


_COLUMNS = "source index time width height score x0 y0 x1 y1 polygon crop error"


def _as_text(path: str) -> str:
    """The same path, in a spelling that no spreadsheet takes for a formula, number or date."""
    if path == "-":
        return "(standard input)"
    plain = path.startswith(("/", "./", "../")) or (path[:1].isalpha() and PurePath(path).suffix)
    return path if plain or PurePath(path).is_absolute() or path[:7] == "camera:" else f"./{path}"


@contextmanager
def table(file: Text, home: Path | None) -> Iterator[Write]:
    """A row for each detection, and one for a picture without any or an input that failed."""
    names = _COLUMNS.split()
    # All text is quoted, or a spreadsheet that splits at semicolons would split a name.
    rows = csv.DictWriter(file, names, quoting=csv.QUOTE_NONNUMERIC, extrasaction="ignore")
    rows.writeheader()

    def write(record: Record) -> None:
        page = record | {"source": _as_text(record["source"])}
        for each in record.get("detections", ()):
            row = page | dict(zip(("x0", "y0", "x1", "y1"), _box(each["polygon"]), strict=True))
            row |= {"score": each["score"], "polygon": json.dumps(each["polygon"])}
            rows.writerow(row | ({"crop": _as_text(each["crop"])} if "crop" in each else {}))
        if not record.get("detections"):
            rows.writerow(page)

    yield write


# A file for each picture, with its suffix; and one file for all.
FOR_EACH: dict[str, tuple[Callable[[Record, Path], str], str]] = {
    "icdar": (icdar, ".txt"),
    "labelme": (labelme, ".json"),
}
FOR_ALL: dict[str, Callable[[Text, Path | None], AbstractContextManager[Write]]] = {
    "coco": coco,
    "paddle": paddle,
    "csv": table,
}
# These label picture files, so they have no place for a page or a frame.
LABELS = frozenset({"icdar", "labelme", "coco", "paddle"})
