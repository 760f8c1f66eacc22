"""Columns of prose from the left; in each, rows from the top, and each row from the left."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from rpt_runtime.ribbons import Floats

Block = list[list[int]]  # rows of words

# In heights of the text.
MIN_GUTTER = 0.7
MIN_COLUMN_WIDTH = 9.0
# A table's columns have short or ragged rows, and a table is read across.
MIN_COLUMN_ROWS = 3
MIN_COLUMN_FILL = 0.6


def reading_order(quads: Floats) -> list[int]:
    """Order quads [N, 4, 2] that start at their text's top left."""
    return [i for block in blocks(quads) for row in block for i in row]


def blocks(quads: Floats) -> list[Block]:
    """Each column of prose, and each stretch above, between or below columns."""
    if not len(quads):
        return []
    return list(_Page(quads).split(np.arange(len(quads))))


def _skew(quads: Floats) -> float:
    """The direction of the rows, in radians."""
    along = quads[:, 1] - quads[:, 0]
    # The median weighted by length: long words know the direction best.
    angles = np.arctan2(along[:, 1], along[:, 0])
    by_angle = np.argsort(angles)
    lengths = np.hypot(*along.T)[by_angle].cumsum()
    return float(angles[by_angle[np.searchsorted(lengths, lengths[-1] / 2)]])


class _Page:
    """The words' upright boxes, once the skew is undone."""

    def __init__(self, quads: Floats) -> None:
        angle = _skew(quads)
        x = quads[..., 0] * np.cos(angle) + quads[..., 1] * np.sin(angle)
        y = quads[..., 1] * np.cos(angle) - quads[..., 0] * np.sin(angle)
        self.lefts, self.rights = x.min(1), x.max(1)
        self.middles, self.heights = y.mean(1), np.ptp(y, axis=1)
        # Widened so, the words of a row touch unless a gutter could lie between them.
        reach = MIN_GUTTER / 2 * self.heights
        self.spans = np.column_stack([self.lefts - reach, self.rights + reach]).tolist()

    def split(self, words: NDArray[np.intp]) -> Iterator[Block]:
        across: Block = []
        for band, gaps in self._bands(self._rows(words)):
            columns = self._columns(band, gaps)
            if len(columns) < 2:
                across += band
                continue
            if across:
                yield across
                across = []
            for column in columns:
                yield from self.split(column)
        if across:
            yield across

    def _rows(self, words: NDArray[np.intp]) -> Block:
        words = words[np.argsort(self.middles[words], kind="stable")]
        facts = (each.tolist() for each in (words, self.middles[words], self.heights[words]))
        rows: Block = []
        middle = height = 0.0  # the open row's means
        for i, its_middle, its_height in zip(*facts, strict=True):
            if not rows or its_middle - middle > 0.6 * min(height, its_height):
                rows.append([])
            rows[-1].append(i)
            middle += (its_middle - middle) / len(rows[-1])
            height += (its_height - height) / len(rows[-1])
        return [sorted(row, key=self.spans.__getitem__) for row in rows]

    def _bands(self, rows: Block) -> Iterator[tuple[Block, list[float]]]:
        """Runs of rows that leave a gap open all the way down, and where those gaps are."""
        band: Block = []
        covered: list[list[float]] = []
        for row in rows:
            own = _merged([self.spans[i] for i in row])
            joined = _merged(covered + own)
            if band and len(joined) < 2:
                yield band, [left for left, _ in covered[1:]]
                band, joined = [], own
            band.append(row)
            covered = joined
        yield band, [left for left, _ in covered[1:]]

    def _columns(self, band: Block, gaps: list[float]) -> list[NDArray[np.intp]]:
        """Cut at the gaps that have prose on both sides. Between lie bullets or line numbers."""
        if len(band) < MIN_COLUMN_ROWS or not gaps:
            return []
        words = np.fromiter(chain.from_iterable(band), np.intp)
        words = words[np.argsort(self.lefts[words], kind="stable")]
        parts = np.split(words, np.searchsorted(self.lefts[words], gaps))
        prose = [i for i, part in enumerate(parts) if self._is_prose(part)]
        ends = np.cumsum([len(part) for part in parts])
        return np.split(words, ends[prose[:-1]])

    def _is_prose(self, words: NDArray[np.intp]) -> bool:
        if len(words) < MIN_COLUMN_ROWS:
            return False
        lefts, rights = self.lefts[words], self.rights[words]
        width = rights.max() - lefts.min()
        if width < MIN_COLUMN_WIDTH * np.median(self.heights[words]):
            return False
        rows = len(self._rows(words))
        return rows >= MIN_COLUMN_ROWS and (rights - lefts).sum() >= MIN_COLUMN_FILL * rows * width


def _merged(spans: list[list[float]]) -> list[list[float]]:
    result: list[list[float]] = []
    for left, right in sorted(spans):
        if result and left <= result[-1][1]:
            result[-1][1] = max(result[-1][1], right)
        else:
            result.append([left, right])
    return result
