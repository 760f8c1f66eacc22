"""Label formats that name their pictures: COCO, LabelMe and PaddleOCR."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rpt.data.words import DONT_CARE, Word, box_corners, checked_word, decoded, numbered_lines
from rpt_runtime.errors import InputError, blaming


@dataclass(frozen=True)
class Listed:
    place: str  # where it is listed
    name: str  # the picture's path, as it is written there
    words: list[Word]
    size: tuple[int, int] | None = None  # of the picture that was labelled

    @property
    def path(self) -> Path:
        return Path(self.name.replace("\\", "/"))


def read_listing(source: Path) -> tuple[str, list[Listed]]:
    """Return the format's name and the pictures of one file, or of a folder of LabelMe files."""
    if source.is_dir():
        return "LabelMe", [_labelme(file, _json(file)) for file in files_in(source, ".json")]
    if source.suffix.lower() != ".json":
        return "PaddleOCR", list(_paddle(source))
    content = _json(source)
    if isinstance(content, dict) and "shapes" in content:
        return "LabelMe", [_labelme(source, content)]
    return "COCO", _coco(source, content)


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    files = (each for each in sorted(folder.iterdir()) if not each.name.startswith("."))
    return [file for file in files if file.suffix.lower() in suffixes]


def listing_kind(file: Path) -> str | None:
    """Tell a file that lists many pictures, or LabelMe's of one, from other text and JSON."""
    content = _bytes(file)
    if file.suffix.lower() != ".json":
        return "PaddleOCR" if b"\t[" in content[:5000] else None
    return "LabelMe" if b'"shapes"' in content else "COCO" if b'"annotations"' in content else None


def _bytes(file: Path) -> bytes:
    with blaming(file, "cannot be read"):
        return file.read_bytes()


def _json(file: Path) -> Any:
    try:
        return json.loads(decoded(str(file), _bytes(file)))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}", f"not JSON: {error.msg}") from error


def _paddle(file: Path) -> Iterator[Listed]:
    for place, row in numbered_lines(str(file), _bytes(file)):
        with blaming(place, "expected a path, a tab, and a JSON list of transcription and points"):
            name, shapes = row.split("\t", 1)
            words = []
            for shape in json.loads(shapes):
                text = str(shape["transcription"])
                ignored = text == "*" or shape.get("difficult")
                words.append(checked_word(place, shape["points"], DONT_CARE if ignored else text))
        yield Listed(place, name, words)


def _labelme(file: Path, content: Any) -> Listed:
    with blaming(file, "not a LabelMe file, with imagePath and shapes"):
        words = []
        for number, shape in enumerate(content["shapes"], 1):
            place, points = f"{file}, shape {number}", shape["points"]
            kind = shape.get("shape_type") or "polygon"
            if kind == "rectangle" and len(points) == 2:
                points = box_corners(*np.min(points, 0), *np.max(points, 0))
            elif kind not in ("polygon", "rectangle", "oriented_rectangle"):
                raise InputError(place, f"is a {kind}; outline text with a polygon or a rectangle")
            if len(points) < 3:
                raise InputError(place, "a polygon needs at least 3 points")
            words.append(checked_word(place, points, str(shape["label"])))
        size = _size(content.get("imageWidth"), content.get("imageHeight"))
        return Listed(str(file), str(content["imagePath"]), words, size)


def _coco(file: Path, content: Any) -> list[Listed]:
    with blaming(file, "not a COCO file, with lists of images and annotations"):
        pictures = {
            each["id"]: Listed(
                str(file), str(each["file_name"]), [], _size(each.get("width"), each.get("height"))
            )
            for each in content["images"]
        }
        if len(pictures) < len(content["images"]):
            raise InputError(file, "two images have the same id")
        annotations = list(content["annotations"])
    for number, each in enumerate(annotations, 1):
        place = f"{file}, annotation {number}"
        with blaming(place, "needs the image_id of an image, and a segmentation or a bbox"):
            texts = (each[key] for key in ("text", "transcription") if key in each)
            text = DONT_CARE if each.get("iscrowd") or each.get("ignore") else str(next(texts, ""))
            parts = each.get("segmentation")
            if parts and isinstance(parts, list):
                outlines = [np.reshape(part, (-1, 2)) for part in parts]
            else:  # none, or a run-length mask
                x, y, width, height = map(float, each["bbox"])
                outlines = [np.array(box_corners(x, y, x + width, y + height))]
            pictures[each["image_id"]].words.extend(checked_word(place, o, text) for o in outlines)
    return list(pictures.values())


def _size(width: Any, height: Any) -> tuple[int, int] | None:
    return (int(width), int(height)) if width and height else None
