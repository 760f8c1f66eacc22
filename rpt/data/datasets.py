"""A data set is a folder with ``images/`` beside ``gt/``, or in SynthText's layout."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rpt.data.labels import Word, label_name, read_labels
from rpt.data.synthtext import read_synthtext
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import SUFFIXES

VALIDATION_SHARE = 0.08


@dataclass(frozen=True)
class Sample:
    picture: Path
    words: list[Word]


def read_dataset(folder: Path) -> list[Sample]:
    """Pair each picture with its labels. Either one without the other is an error."""
    if not folder.exists():
        raise InputError(folder, "no such folder")
    if (folder / "gt.mat").exists():
        return [Sample(*each) for each in read_synthtext(folder / "gt.mat")]
    if not ((folder / "images").is_dir() and (folder / "gt").is_dir()):
        raise InputError(
            folder, "expected a folder that holds images/ and gt/, or SynthText's gt.mat"
        )
    labels = read_labels(folder / "gt")
    samples: dict[str, Sample] = {}
    for picture in sorted((folder / "images").iterdir()):
        if picture.suffix.lower() not in SUFFIXES or picture.name.startswith("."):
            continue
        name = label_name(picture, labels)
        if name not in labels:
            cause = "has no label file in gt/ (a picture without text needs an empty one)"
            raise InputError(picture, cause)
        if name in samples:
            raise InputError(picture, f"shares its label file with {samples[name].picture.name}")
        samples[name] = Sample(picture, labels[name])
    if orphans := sorted(labels.keys() - samples.keys()):
        raise InputError(folder / "images", f"has no picture for the labels of {orphans[0]}")
    return list(samples.values())


def split(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Return the training part and the validation part.

    A picture's name alone decides, so it stays on its side when the set grows.
    """
    parts: tuple[list[Sample], list[Sample]] = ([], [])
    for sample in samples:
        lot = zlib.crc32(sample.picture.stem.encode(errors="surrogateescape")) % 1000
        parts[lot < 1000 * VALIDATION_SHARE].append(sample)
    return parts
