"""The two measures: one-to-one IoU, and coverage, which ignores how text is grouped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from rpt.data.words import Word

Shapes = NDArray[np.object_]

MATCH_IOU = 0.5
INSIDE_DONT_CARE = 0.5
ON_TEXT = 0.35
COVERED = 0.6


@dataclass(frozen=True)
class Counts:
    """Counts add up over a set; the ratios come last."""

    labels: int = 0
    detections: int = 0
    matched: int = 0  # pairs, by IoU
    right: int = 0  # detections that lie on text
    found: int = 0  # labels that the right detections cover

    def __add__(self, other: Counts) -> Counts:
        return Counts(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    def measures(self) -> dict[str, dict[str, float]]:
        """Precision, recall and F of each measure, in percent."""
        return {
            "iou": self._ratios(self.matched, self.matched),
            "coverage": self._ratios(self.right, self.found),
        }

    def record(self) -> dict[str, object]:
        return {**vars(self), **self.measures()}

    def _ratios(self, right: int, found: int) -> dict[str, float]:
        precision, recall = 100 * right / max(self.detections, 1), 100 * found / max(self.labels, 1)
        f = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return {"precision": precision, "recall": recall, "f": f}


@dataclass(frozen=True)
class Verdict:
    kept: NDArray[np.bool_]  # for each detection: not inside a don't-care region
    pairs: dict[int, int]  # from a label to its detection, by IoU
    right: NDArray[np.bool_]  # for each detection
    found: NDArray[np.bool_]  # for each label


def count(words: Sequence[Word], polygons: Sequence[NDArray[np.float32]]) -> Counts:
    """Score one picture's detections."""
    verdict = judge(words, polygons)
    kept, right, found = (int(each.sum()) for each in (verdict.kept, verdict.right, verdict.found))
    return Counts(sum(not word.ignored for word in words), kept, len(verdict.pairs), right, found)


def judge(words: Sequence[Word], polygons: Sequence[NDArray[np.float32]]) -> Verdict:
    text, detections = _shapes([word.polygon for word in words]), _shapes(polygons)
    ignored = np.array([word.ignored for word in words], bool)
    text_area, area = shapely.area(text), shapely.area(detections)

    # Only the pairs that touch are measured, so a dense page costs no more for each word.
    label, detection = shapely.STRtree(detections).query(text)
    order = np.lexsort((detection, label))
    label, detection = label[order], detection[order]
    overlaps = shapely.intersection(text[label], detections[detection])
    overlap = shapely.area(overlaps)

    kept = np.ones(len(detections), bool)
    kept[detection[ignored[label] & (overlap > INSIDE_DONT_CARE * area[detection])]] = False
    scored = kept[detection] & ~ignored[label]

    close = scored & (overlap > MATCH_IOU * (text_area[label] + area[detection] - overlap))
    pairs: dict[int, int] = {}
    taken = set()
    for i, j in zip(label[close].tolist(), detection[close].tolist(), strict=True):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)

    right = kept & _covered(overlaps, detection, ON_TEXT * area)
    useful = scored & right[detection]
    found = _covered(overlaps[useful], label[useful], COVERED * text_area)
    return Verdict(kept, pairs, right, found)


def _shapes(polygons: Sequence[NDArray[np.float32]]) -> Shapes:
    """Self-crossing outlines are repaired; those with no area stay, and match nothing."""
    shapes = np.full(len(polygons), shapely.Polygon(), object)
    if whole := [i for i, polygon in enumerate(polygons) if len(polygon) >= 3]:
        owners = np.repeat(np.arange(len(whole)), [len(polygons[i]) for i in whole])
        rings = shapely.linearrings(np.concatenate([polygons[i] for i in whole]), indices=owners)
        shapes[whole] = shapely.polygons(rings)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes


def _covered(pieces: Shapes, owners: NDArray[np.intp], needed: NDArray[np.float64]) -> NDArray:
    """Whether the union of each owner's pieces is larger than it needs to be."""
    areas = shapely.area(pieces)
    largest = np.zeros(len(needed))
    np.maximum.at(largest, owners, areas)
    covered = largest > needed
    # A union is slow, and only needed where the largest piece and the sum disagree.
    for owner in np.flatnonzero(~covered & (np.bincount(owners, areas, len(needed)) > needed)):
        covered[owner] = shapely.union_all(pieces[owners == owner]).area > needed[owner]
    return covered
