"""Score a whole set, from a detector or from saved detections."""

from __future__ import annotations

from collections.abc import Iterable

from rpt.data.datasets import Sample
from rpt.evaluation.measures import Counts, count
from rpt_runtime.detector import Detector


def score_detector(detector: Detector, samples: Iterable[Sample]) -> Counts:
    return sum((count(s.words, detector(s.picture).polygons) for s in samples), Counts())
