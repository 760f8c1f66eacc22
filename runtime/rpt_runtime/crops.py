"""Cutting a word or a line out of its picture, upright and straight."""

from __future__ import annotations

import cv2
import numpy as np

from rpt_runtime.pictures import Pixels
from rpt_runtime.ribbons import Floats, lengths_along, ribbon
from rpt_runtime.tiling import resize

MARGIN = 0.1  # on each side, as a share of the text's height; recognisers read better with it
_MAX_SIDE = 32_000  # of what OpenCV remaps from or to


def crop(pixels: Pixels, polygon: Floats, height: int | None = None) -> Pixels:
    """Return the text at its own size, or at this `height` and in proportion."""
    edges = ribbon(polygon).astype(np.float64)
    along = lengths_along(edges.mean(1))
    high = max(float(np.hypot(*(edges[:, 0] - edges[:, 1]).T).mean()), 1.0)
    margin = MARGIN * high
    size = np.array([along[-1], high]) + 2 * margin
    wanted = np.rint(size * (height / size[1] if height else 1)).astype(int).clip(1)

    corners = edges.reshape(-1, 2)
    low = np.floor(corners.min(0) - 2 * margin - 1).astype(int).clip(0)
    x1, y1 = np.ceil(corners.max(0) + 2 * margin + 1).astype(int)
    part = pixels[low[1] : y1, low[0] : x1]
    extent = np.array(part.shape[1::-1])
    # Sampling skips pixels, so a smaller crop is first cut at full size and then reduced.
    fit = min(_MAX_SIDE / max(*extent, *size, *wanted), 1.0)
    columns, rows = (np.maximum(wanted, np.rint(size)) * fit).astype(int).clip(1)
    part = resize(np.asarray(part, np.uint8), *(extent * fit).astype(int).clip(1).tolist())
    edges = (edges - low) * part.shape[1::-1] / extent - 0.5  # OpenCV counts from pixel centres

    # The margins continue the first and the last piece of the ribbon.
    x = (np.arange(columns) + 0.5) * size[0] / columns - margin
    piece = np.searchsorted(along[1:-1], x)
    share = ((x - along[piece]) / np.diff(along)[piece].clip(1e-9))[:, None, None]
    top, bottom = (edges[piece] * (1 - share) + edges[piece + 1] * share).swapaxes(0, 1)
    y = ((np.arange(rows) + 0.5) * size[1] / rows - margin) / high
    places = (top + y[:, None, None] * (bottom - top)).astype(np.float32)
    cut = cv2.remap(part, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return resize(np.asarray(cut, np.uint8), *wanted.tolist())
