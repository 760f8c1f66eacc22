"""Score a whole set, from a detector or from saved detections."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable
from pathlib import Path, PureWindowsPath

import numpy as np

from rpt.data.datasets import Sample
from rpt.data.labels import MAX_COORDINATE, label_name, read_labels
from rpt.evaluation.measures import Counts, count
from rpt_runtime.console import say
from rpt_runtime.detections import Floats
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, blaming


def score_detector(detector: Detector, samples: Iterable[Sample]) -> Counts:
    return sum((count(s.words, detector(s.picture).polygons) for s in samples), Counts())


def score_saved(labels: Path, detections: Path) -> Counts:
    """As in ICDAR's protocol, a picture without saved detections counts as all missed."""
    words = read_labels(labels / "gt" if (labels / "gt").is_dir() else labels)
    if detections.suffix.lower() == ".jsonl":
        found = _read_records(detections, words)
    else:
        found = {name: [w.polygon for w in each] for name, each in read_labels(detections).items()}
    if strangers := sorted(found.keys() - words.keys()):
        raise InputError(detections, f"has the picture {strangers[0]}, which {labels} lacks")
    if missing := len(words) - len(found):
        say(f"{detections} lacks {missing} of {len(words)} pictures; their text counts as missed")
    return sum((count(each, found.get(name, [])) for name, each in words.items()), Counts())


def _read_records(path: Path, names: Container[str]) -> dict[str, list[Floats]]:
    """Read what ``rpt-detect`` wrote, on any system."""
    found: dict[str, list[Floats]] = {}
    with blaming(path, "not UTF-8 text; save it as UTF-8"), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            place = f"{path}, line {number}"
            with blaming(place, "not a record from rpt-detect"):
                if not line.strip() or "error" in (record := json.loads(line)):
                    continue
                name = label_name(PureWindowsPath(record["source"]), names)
                if name in found:
                    raise InputError(place, f"a second record for the picture {name}")
                found[name] = [_polygon(each["polygon"]) for each in record["detections"]]
    return found


def _polygon(points: list[list[float]]) -> Floats:
    polygon = np.array(points, np.float32)
    if polygon.shape[1] != 2 or not np.abs(polygon).max() <= MAX_COORDINATE:
        raise ValueError("not a list of points")
    return polygon
