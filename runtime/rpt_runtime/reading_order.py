"""Rows from the top, and each row from the left."""

from __future__ import annotations

import numpy as np

from rpt_runtime.detections import Floats


def reading_order(quads: Floats) -> list[int]:
    """Order quads [N, 4, 2] that start at their text's top left. Rows follow the page's skew."""
    if len(quads) < 2:
        return list(range(len(quads)))
    along = quads[:, 1] - quads[:, 0]
    # The median weighted by length: long words know the direction best.
    angles = np.arctan2(along[:, 1], along[:, 0])
    by_angle = np.argsort(angles)
    lengths = np.hypot(*along.T)[by_angle].cumsum()
    skew = angles[by_angle[np.searchsorted(lengths, lengths[-1] / 2)]]
    x = quads[..., 0] * np.cos(skew) + quads[..., 1] * np.sin(skew)
    y = quads[..., 1] * np.cos(skew) - quads[..., 0] * np.sin(skew)
    lefts, middles, heights = x.min(1).tolist(), y.mean(1).tolist(), np.ptp(y, axis=1).tolist()

    rows: list[list[int]] = []
    middle = height = 0.0  # the open row's means
    for i in np.argsort(middles, kind="stable").tolist():
        if not rows or middles[i] - middle > 0.6 * min(height, heights[i]):
            rows.append([])
        rows[-1].append(i)
        middle += (middles[i] - middle) / len(rows[-1])
        height += (heights[i] - height) / len(rows[-1])
    return [i for row in rows for i in sorted(row, key=lefts.__getitem__)]
