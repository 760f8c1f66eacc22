"""The compiled post-processor: a probability map in, polygons out."""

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
    quads: bool,
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]:
    """Return (points, offsets, scores, distances) for the text regions of a map.

    Polygon i is points[offsets[i]:offsets[i + 1]], in pixels of the picture.
    """
