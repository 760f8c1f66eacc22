"""DB's post-processing as it is usually written, with OpenCV, pyclipper and shapely.

Tests and benchmarks compare the compiled post-processor with this one. It is no fallback:
it traces whole pixels, its polygons can be invalid where the border clips them, and they
start at any corner.
"""

from typing import NamedTuple

import cv2
import numpy as np
import pyclipper  # type: ignore[import-untyped, unused-ignore]
import shapely
from numpy.typing import NDArray

# pyclipper works on integers.
_CLIPPER_SCALE = 16
# DB's tolerance for simplifying a contour, as a fraction of its length.
_TOLERANCE = 0.002


class Detection(NamedTuple):
    """One region, in pixels of the picture."""

    polygon: NDArray[np.float64]  # [points, 2]
    score: float
    distance: float


def extract(
    probability: NDArray[np.float32],
    log_distance: NDArray[np.float32] | None,
    *,
    scale_x: float,
    scale_y: float,
    width: int,
    height: int,
    threshold: float,
    min_score: float,
    min_size: float,
    unclip_ratio: float,
    quads: bool,
) -> list[Detection]:
    """Find text regions. The arguments are the compiled `extract`'s, and `quads`."""
    mask = (probability > threshold).view(np.uint8)
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    found = []
    for index, contour in enumerate(contours):
        is_hole = hierarchy[0, index, 3] >= 0
        if is_hole:
            continue
        rows, columns = _pixels(mask, contour)
        score = float(probability[rows, columns].mean())
        if score < min_score:
            continue

        if quads:
            outline = cv2.boxPoints(cv2.minAreaRect(contour))
        else:
            tolerance = _TOLERANCE * cv2.arcLength(contour, closed=True)
            outline = cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0]
        if log_distance is None:
            distance = unclip_ratio * _area_over_perimeter(outline)
        else:
            factor = round(len(probability) / len(log_distance))
            distance = float(np.exp(log_distance[rows // factor, columns // factor].mean()))

        # A contour joins the indices of the outermost pixels. Their centres lie half a pixel
        # right of and below that, and their edges half a pixel further out.
        grown = _unclip(outline, distance + 0.5) + 0.5
        rectangle = cv2.minAreaRect(grown)
        if min(rectangle[1]) < min_size:
            continue
        points = cv2.boxPoints(rectangle) if quads else grown
        polygon = np.clip(points * np.array([scale_x, scale_y]), 0, [width, height])
        found.append(Detection(polygon, score, distance * (scale_x * scale_y) ** 0.5))
    return found


def _pixels(mask: np.ndarray, contour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the foreground inside a contour."""
    x, y, width, height = cv2.boundingRect(contour)
    inside = np.zeros((height, width), np.uint8)
    cv2.fillPoly(inside, [contour], (1,), offset=(-x, -y))
    rows, columns = np.nonzero(inside & mask[y : y + height, x : x + width])
    return rows + y, columns + x


def _area_over_perimeter(outline: np.ndarray) -> float:
    """Measure at the pixels' edges, which are half a pixel outside the outline."""
    polygon = shapely.Polygon(outline[[*range(len(outline)), 0, 0]])  # A ring needs 3 points.
    return float((polygon.area + polygon.length / 2 + 1) / (polygon.length + 4))


def _unclip(outline: np.ndarray, distance: float) -> NDArray[np.float32]:
    offset = pyclipper.PyclipperOffset(arc_tolerance=_CLIPPER_SCALE / 4)
    path = np.round(outline * _CLIPPER_SCALE).astype(int).tolist()
    # A region one pixel thick has a contour without area, which only grows as a line.
    end = pyclipper.ET_CLOSEDPOLYGON if pyclipper.Area(path) else pyclipper.ET_OPENROUND
    offset.AddPath(path, pyclipper.JT_ROUND, end)
    outer = max(offset.Execute(distance * _CLIPPER_SCALE), key=pyclipper.Area)
    return np.array(outer, np.float32) / np.float32(_CLIPPER_SCALE)
