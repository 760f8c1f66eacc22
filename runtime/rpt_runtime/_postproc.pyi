"""The compiled post-processor: a probability map in, polygons out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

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
    straight_fill: float,
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]:
    """Return (points, offsets, scores, distances) for the text regions of a map.

    Polygon i is points[offsets[i]:offsets[i + 1]], in pixels of the picture.
    """

def quads(
    polygons: Sequence[NDArray[np.float32]], *, width: int, height: int
) -> NDArray[np.float32]:
    """Return the four corners of each polygon, as [N, 4, 2]."""
