"""A word's or a line's outline as a ribbon: its upper and its lower edge, point for point."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_TRIES = 15  # places for each tip, first all round the outline and then ever nearer the best
_PAIRS = 48


def ribbon(polygon: Floats) -> Floats:
    """[K, 2, 2]: from the text's start to its end, a point on its top and one on its bottom."""
    if len(polygon) == 4:
        return polygon[[[0, 3], [1, 2]]]
    one, other = _sides(polygon)
    spine, widths = (one + other) / 2, np.hypot(*(one - other).T)
    chord = spine[-1] - spine[0]
    if chord[0] + 0.1 * chord[1] < 0:  # from the left or, when upright, from the top
        spine, widths = spine[::-1], widths[::-1]
    along = lengths_along(spine)
    # Pairs on the rounded ends say nothing of the height or of the direction.
    usual = np.median(widths)
    cap = min(usual / 2, along[-1] / 4)
    inner = (along >= cap) & (along <= along[-1] - cap)
    # A higher degree would follow the outline's corners, and curl at the ends.
    degree = min(int(1.4 + along[-1] / usual / 4), 7)
    count = max(round(3 * along[-1] / usual), 2) if degree > 1 else 2
    # Chebyshev polynomials take their argument from -1 to 1.
    known, wanted = 2 * along[inner] / along[-1] - 1, np.linspace(-1, 1, min(count, 200))
    basis = np.polynomial.chebyshev.chebvander

    def smoothed(values: NDArray[np.float64], degree: int) -> NDArray[np.float64]:
        return basis(wanted, degree) @ np.linalg.lstsq(basis(known, degree), values, rcond=None)[0]

    middle = smoothed(spine[inner], degree)
    half = smoothed(widths[inner], 1).clip(usual / 2, 2 * usual) / 2
    tangents = np.gradient(middle, axis=0)
    up = tangents[:, ::-1] * (1, -1) * (half / np.hypot(*tangents.T).clip(1e-9))[:, None]
    return np.stack([middle + up, middle - up], 1).astype(np.float32)


def lengths_along(path: NDArray[np.floating]) -> NDArray[np.float64]:
    """How far each point [N, 2] is from the first, along the path."""
    return np.concatenate([[0.0], np.hypot(*np.diff(path, axis=0).T).cumsum()])


def _sides(polygon: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Cut the outline at the two tips from which its two sides stay closest to each other."""
    ring = np.concatenate([polygon, polygon[:1]])
    places, points = lengths_along(ring), ring[:, 0] + 1j * ring[:, 1]
    places /= places[-1]

    def walk(starts: np.ndarray, shares: np.ndarray, pairs: int) -> list[np.ndarray]:
        steps = np.linspace(0, 1, pairs)
        ways = (starts[..., None] + way[..., None] * steps for way in (shares, shares - 1))
        return [np.interp(way % 1, places, points) for way in ways]

    start, share, reach = 0.25, 0.5, 0.25
    for _ in range(3):
        offsets = np.linspace(-reach, reach, _TRIES)
        starts, shares = np.meshgrid(start + offsets, share + offsets * 0.6)
        one, other = walk(starts, shares, 12)
        best = np.square(np.abs(one - other)).sum(-1).argmin()
        start, share, reach = starts.flat[best], shares.flat[best], reach / 5
    one, other = walk(np.array(start), np.array(share), _PAIRS)
    return np.column_stack([one.real, one.imag]), np.column_stack([other.real, other.imag])
