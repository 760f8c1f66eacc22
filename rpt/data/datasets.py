"""A labelled set, in any layout, as pictures with their words."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from rpt.data.labels import label_name, read_labels
from rpt.data.layouts import Layout, Part, find_layout
from rpt.data.listings import Listed, files_in, read_listing
from rpt.data.synthtext import read_synthtext
from rpt.data.words import Word
from rpt_runtime.decoding.colour import UPRIGHT, Turn, turned_size
from rpt_runtime.decoding.memory import exif_turn
from rpt_runtime.errors import InputError, blaming
from rpt_runtime.pictures import SUFFIXES, open_picture

VALIDATION_SHARE = 0.08
Note = Callable[[str], None]


@dataclass(frozen=True)
class Sample:
    picture: Path
    words: list[Word]


def read_dataset(path: Path, part: Part = "train", note: Note = lambda line: None) -> list[Sample]:
    """Pair each picture with its labels. `note` is told what was found and what was skipped."""
    layout = find_layout(path, part)
    if layout is None:
        expected = "images/ beside gt/, a public set's own layout, or COCO, LabelMe or PaddleOCR"
        raise InputError(path, f"no pictures with labels to {part} on; expected {expected}")
    if layout.official == "SynthText":
        kind, samples = "SynthText", [Sample(*each) for each in read_synthtext(layout.labels)]
    elif layout.pictures:
        kind, samples = layout.official or "text", _paired(layout.pictures, layout.labels)
    else:
        kind, samples = _located(layout, note)
    if not samples:
        raise InputError(layout.labels, "lists no pictures")
    note(f"found {kind} labels in {layout.labels}")
    for other in layout.skipped:
        note(f"skipped {other}, which is not the part to {part} on")
    return samples


def _paired(pictures: Path, folder: Path) -> list[Sample]:
    """A picture without a label file is an error, and so are labels without a picture."""
    labels = read_labels(folder)
    samples: dict[str, Sample] = {}
    for picture in files_in(pictures, *SUFFIXES):
        name = label_name(picture, labels)
        if name not in labels:
            cause = f"has no label file in {folder} (a picture without text needs an empty one)"
            raise InputError(picture, cause)
        if name in samples:
            raise InputError(picture, f"shares its label file with {samples[name].picture.name}")
        stored = any(word.on_stored_pixels for word in labels[name])
        samples[name] = Sample(
            picture, _as_shown(picture, labels[name]) if stored else labels[name]
        )
    if orphans := sorted(labels.keys() - samples.keys()):
        raise InputError(pictures, f"has no picture for the labels of {orphans[0]}")
    return list(samples.values())


def _located(layout: Layout, note: Note) -> tuple[str, list[Sample]]:
    """Find the pictures that the labels name. Tools differ in where such a path starts."""
    kind, listed = read_listing(layout.labels)
    home = layout.labels if layout.labels.is_dir() else layout.labels.parent
    # COCO keeps annotations/instances_train.json beside train/.
    part, above = layout.labels.stem.rpartition("_")[2], home / ".."
    roots = [home, home / "images", above, above / "images"]
    roots += [each / part for each in roots]
    root = max(roots, key=lambda root: sum((root / each.path).is_file() for each in listed[:50]))
    samples: dict[Path, Sample] = {}
    for each in listed:
        picture = Path(os.path.realpath((root / each.path).parent)) / each.path.name
        if not picture.is_file():
            raise InputError(each.place, f"names the picture {each.name}, which is not there")
        if picture in samples:
            raise InputError(each.place, f"names the picture {each.name} a second time")
        samples[picture] = Sample(picture, _fitted(picture, each))
    for folder in sorted({picture.parent for picture in samples}):
        if others := [each for each in files_in(folder, *SUFFIXES) if each not in samples]:
            note(f"skipped {len(others)} without labels in {folder}, such as {others[0].name}")
    return kind, list(samples.values())


def _fitted(picture: Path, listed: Listed) -> list[Word]:
    if listed.size is None:
        return listed.words
    shown = open_picture(picture)
    if listed.size == (shown.width, shown.height):
        return listed.words
    if _stored(picture)[0] == listed.size:
        return _as_shown(picture, listed.words)
    sizes = "{} x {} pixels, but {} is {} x {}"
    cause = sizes.format(*listed.size, listed.name, shown.width, shown.height)
    raise InputError(listed.place, f"labels a picture of {cause}")


def _stored(picture: Path) -> tuple[tuple[int, int], Turn]:
    with blaming(picture, "not a picture, or a damaged one"), Image.open(picture) as image:
        return image.size, exif_turn(image)


def _as_shown(picture: Path, words: list[Word]) -> list[Word]:
    """Move labels from the stored pixels to where a viewer shows them."""
    size, turn = _stored(picture)
    if turn == UPRIGHT:
        return words
    far = np.array(turned_size(size, turn), np.float32)
    moved = (word.polygon[:, ::-1] if turn[0] else word.polygon for word in words)
    return [Word(np.where(turn[1:], far - p, p), w.text) for p, w in zip(moved, words, strict=True)]


def split(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Return the training part and the validation part.

    A picture's name alone decides, so it stays on its side when the set grows.
    """
    parts: tuple[list[Sample], list[Sample]] = ([], [])
    for sample in samples:
        lot = zlib.crc32(sample.picture.stem.encode(errors="surrogateescape")) % 1000
        parts[lot < 1000 * VALIDATION_SHARE].append(sample)
    return parts
