"""A set's labels beside its detections, from a detector or from saved results."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath

from rpt.data.datasets import Sample, read_dataset
from rpt.data.labels import label_name, read_labels
from rpt.data.layouts import find_layout, holds_labelme
from rpt.data.listings import read_listing
from rpt.data.words import Word, checked_word
from rpt.evaluation.measures import Counts, count
from rpt_runtime.console import say
from rpt_runtime.detections import Floats
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, blaming


@dataclass(frozen=True)
class Case:
    picture: Path | None  # None if only its labels are at hand
    words: list[Word]
    found: list[Floats]


def total(cases: Iterable[Case]) -> Counts:
    return sum((count(case.words, case.found) for case in cases), Counts())


def detected(detector: Detector, samples: Iterable[Sample], lines: bool = False) -> Iterator[Case]:
    for sample in samples:
        found = detector(sample.picture)
        yield Case(sample.picture, sample.words, (found.lines if lines else found).polygons)


def score_detector(detector: Detector, samples: Iterable[Sample]) -> Counts:
    return total(detected(detector, samples))


def saved(labels: Path, detections: Path) -> list[Case]:
    """As in ICDAR's protocol, a picture without saved detections counts as all missed."""
    truth = _read_truth(labels)
    found: dict[str, list[Floats]] = {}
    for place, picture, polygons in _read_detections(detections):
        name = _name_among(truth, picture)
        if name not in truth:
            raise InputError(detections, f"has the picture {name}, which {labels} lacks")
        if name in found:
            raise InputError(place, f"a second record for the picture {name}")
        found[name] = polygons
    if missing := len(truth) - len(found):
        say(f"{detections} lacks {missing} of {len(truth)} pictures; their text counts as missed")
    return [Case(*each, found.get(name, [])) for name, each in truth.items()]


def _name_among(names: Container[str], picture: PurePath) -> str:
    """Pictures of one name in several folders are told apart by the folder that they lie in."""
    longer = f"{picture.parent.name}/{picture.stem}"
    return longer if longer in names else label_name(picture, names)


def _read_truth(labels: Path) -> dict[str, tuple[Path | None, list[Word]]]:
    if find_layout(labels, "test") is None:
        bare = read_labels(labels / "gt" if (labels / "gt").is_dir() else labels)
        return {name: (None, words) for name, words in bare.items()}
    samples = read_dataset(labels, "test")
    for depth in (1, 2):
        named = {"/".join(s.picture.with_suffix("").parts[-depth:]): s for s in samples}
        if len(named) == len(samples):
            return {name: (sample.picture, sample.words) for name, sample in named.items()}
    raise InputError(labels, "has pictures whose names and folders are alike; rename them")


def _read_detections(path: Path) -> Iterator[tuple[str, PurePath, list[Floats]]]:
    """Each picture's place in the file, its name and its polygons, as written on any system."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        yield from _read_records(path)
    elif holds_labelme(path) if path.is_dir() else suffix in (".json", ".txt"):
        for each in read_listing(path)[1]:
            yield each.place, each.path, [word.polygon for word in each.words]
    else:
        for name, words in read_labels(path).items():
            yield str(path), PurePath(f"{name}.txt"), [word.polygon for word in words]


def _read_records(path: Path) -> Iterator[tuple[str, PurePath, list[Floats]]]:
    with blaming(path, "not UTF-8 text; save it as UTF-8"), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            place = f"{path}, line {number}"
            with blaming(place, "not a record from rpt-detect"):
                if not line.strip() or "error" in (record := json.loads(line)):
                    continue
                words = [checked_word(place, each["polygon"], "") for each in record["detections"]]
                picture = PureWindowsPath(record["source"])
            yield place, picture, [word.polygon for word in words]
