"""The result for one picture."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rpt_runtime import _postproc
from rpt_runtime.crops import crop
from rpt_runtime.lines import join_lines
from rpt_runtime.pictures import Pixels, Source, read_picture
from rpt_runtime.ribbons import Floats

GREEN, _SHADOW = (0, 230, 90), (0, 40, 10)
_SHIFT = 4  # binary decimals of the coordinates that OpenCV draws with


@dataclass(frozen=True, eq=False)
class Detections:
    """The text in one picture, page or frame, in reading order.

        found = detector("street.jpg")
        sure = found[found.scores > 0.9]
        sure.boxes

    Coordinates are pixels of the picture as a viewer shows it, from its top left corner.
    """

    polygons: list[Floats]  # each [points, 2], clockwise from the text's top left
    scores: Floats  # [N], from 0 to 1
    width: int
    height: int
    source: str = ""
    index: int = 0  # of the page or frame
    time: float | None = None  # of the frame, in seconds

    def __post_init__(self) -> None:
        if self.scores.shape != (len(self.polygons),):
            raise ValueError(f"{len(self.polygons)} polygons but scores of {self.scores.shape}")

    def __len__(self) -> int:
        return len(self.polygons)

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} in {self.source} ({self.width} x {self.height})>"

    def __getitem__(self, which: int | slice | ArrayLike) -> Detections:
        """Select by position, slice, list of positions or boolean mask."""
        chosen = np.atleast_1d(np.arange(len(self))[which])  # type: ignore[index]
        polygons = [self.polygons[i] for i in chosen.tolist()]
        return replace(self, polygons=polygons, scores=self.scores[chosen])

    @property
    def quads(self) -> Floats:
        """[N, 4, 2]: the smallest turned rectangles, fitted into the picture."""
        return _postproc.quads(self.polygons, width=self.width, height=self.height)

    @property
    def boxes(self) -> Floats:
        """[N, 4]: upright boxes as x0, y0, x1, y1."""
        return upright_boxes(self.polygons)

    @property
    def lines(self) -> Detections:
        """The words joined into lines, in reading order. Each has its words' mean score."""
        polygons, scores = join_lines(self.polygons, self.scores, self.width, self.height)
        return replace(self, polygons=polygons, scores=scores)

    def crops(self, picture: Source, height: int | None = None) -> list[Pixels]:
        """Cut each detection out as RGB, upright and straight, at its own size or this height."""
        if height is not None and height < 1:
            raise ValueError(f"height must be at least 1, not {height}")
        pixels = read_picture(picture)
        return [crop(pixels, polygon, height) for polygon in self._fitted_to(pixels)]

    def _fitted_to(self, pixels: Pixels) -> list[Floats]:
        scale = np.divide(pixels.shape[1::-1], (self.width, self.height), dtype=np.float32)
        return [polygon * scale for polygon in self.polygons]

    def as_quads(self) -> Detections:
        return replace(self, polygons=list(self.quads))

    def record(self) -> dict[str, Any]:
        """The object that ``rpt-detect`` writes as one line of JSON."""
        scores = self.scores.astype(np.float64).round(4).tolist()
        return {
            "source": self.source,
            "index": self.index,
            **({} if self.time is None else {"time": round(self.time, 6)}),
            "width": self.width,
            "height": self.height,
            "detections": [
                {"polygon": polygon.astype(np.float64).round(2).tolist(), "score": score}
                for polygon, score in zip(self.polygons, scores, strict=True)
            ],
        }

    def draw(self, picture: Source) -> Pixels:
        """Return an RGB copy of the picture, at whatever size it has, with the outlines on it."""
        canvas = read_picture(picture).copy()
        draw_outlines(canvas, self._fitted_to(canvas))
        return canvas


def draw_outlines(
    canvas: Pixels, polygons: Iterable[Floats], colour: tuple[int, int, int] = GREEN
) -> None:
    for polygon in polygons:
        outline = np.rint((polygon - 0.5) * 2**_SHIFT).astype(np.int32)
        # In proportion to the word, so that small print stays readable.
        size = cv2.contourArea(outline) / max(cv2.arcLength(outline, True), 1) / 2**_SHIFT
        thickness = max(round(size / 8), 1)
        if thickness > 1:
            cv2.polylines(canvas, [outline], True, _SHADOW, thickness + 2, cv2.LINE_AA, _SHIFT)
        cv2.polylines(canvas, [outline], True, colour, thickness, cv2.LINE_AA, _SHIFT)


def upright_boxes(polygons: list[Floats]) -> Floats:
    if not polygons:
        return np.empty((0, 4), np.float32)
    points, starts = np.concatenate(polygons), np.cumsum([0, *map(len, polygons[:-1])])
    return np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
