"""A network's map, laid over its picture in colour."""

from __future__ import annotations

import cv2
import numpy as np

from rpt_runtime.detections import Floats
from rpt_runtime.pictures import Pixels

OPACITY = 0.5


def lay_over(pixels: Pixels, values: Floats) -> Pixels:
    """Values of 0 are dark blue and those of 1 dark red. The map is stretched to the picture."""
    levels = np.rint(np.nan_to_num(values).clip(0, 1) * 255).astype(np.uint8)
    colours = cv2.applyColorMap(cv2.resize(levels, pixels.shape[1::-1]), cv2.COLORMAP_JET)
    cv2.cvtColor(colours, cv2.COLOR_BGR2RGB, dst=colours)
    return np.asarray(cv2.addWeighted(colours, OPACITY, pixels, 1 - OPACITY, 0), np.uint8)
