"""Choosing the scales at which a picture is read, and joining what each one finds.

The network reads words of about 8 to 160 pixels. A first look at about a megapixel finds most.
A wide look adds huge words, and closer looks go where the network reports fine print.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from rpt_runtime.looks import Look, Window, Words
from rpt_runtime.settings import Settings

MIN_FIRST_SCALE = 0.25  # further down, small print would leave no trace to follow
MAX_SCALE = 2.0
MILD_SCALE = 1.5  # as good, and far cheaper, where most words are found without enlarging
WIDE = 1 / 3  # the wide look's scale, relative to the first
WIDE_FROM = 160  # network pixels; in a narrower picture no word can be too large
# A word with this unclip distance in network pixels, about 35 high, needs no closer look.
LARGE = 10.0
# Words below this distance, about 15 high, are found, but a closer look parts them better.
SMALL = 4.5
MIN_SMALL_SHARE = 0.25  # of a small picture's words
MIN_FINE_CELLS = 6  # about one short word
# Enlarging adds no detail, so it has to be cheap: the share of its window that is fine print.
MIN_FINE_SHARE = 0.01
MAX_ENLARGED_CELLS = 1_000_000  # 16 megapixels before enlarging
MAX_ENLARGED_PIXELS = 16_000_000  # by a shorter side, which would blow a strip up
CONTEXT = 48  # network pixels around fine print


def first_scale(width: int, height: int, settings: Settings) -> float:
    if settings.short_side or min(width, height) < settings.min_short_side:
        most = max(math.sqrt(MAX_ENLARGED_PIXELS / (width * height)), 1.0)
        return min((settings.short_side or settings.min_short_side) / min(width, height), most)
    # The length of a strip or a long screenshot says nothing of the size of its text.
    area = min(width * height, 2 * min(width, height) ** 2)
    return min(max(math.sqrt(settings.pixels / area), MIN_FIRST_SCALE), 1.0)


def search(
    look: Callable[[Window, float], Look], width: int, height: int, settings: Settings
) -> Words:
    whole = (0, 0, width, height)
    latest = first = look(whole, first_scale(width, height, settings))
    words = first.words
    if first.fine_print is None:  # such a network is read at the one scale it was trained for
        return words
    cheap = width * height * MAX_SCALE**2 <= settings.pixels
    while plan := _plan_closer(latest, cheap):
        closer = look(*plan)
        words = _join(words, latest.scale, closer, whole)
        latest = closer
    if min(width, height) * first.scale >= WIDE_FROM:
        words = _join_wide(words, look(whole, first.scale * WIDE))
    return words


def _plan_closer(look: Look, cheap: bool) -> tuple[Window, float] | None:
    """The window and the scale of the next look, if one is needed."""
    if look.fine_print is None or look.scale >= MILD_SCALE:
        return None
    # The picture's own size is the sharpest, so the steps stop there on their way up.
    enlarging = look.scale > 0.75
    scale = MAX_SCALE if enlarging else min(2 * look.scale, 1.0)
    small = look.words.distances * look.scale < SMALL
    if cheap and small.sum() > MIN_SMALL_SHARE * len(small):
        return look.window, scale
    fine = (look.fine_print > 0.5).view(np.uint8)
    if (cells := cv2.countNonZero(fine)) < MIN_FINE_CELLS:
        return None
    x, y, width, height = cv2.boundingRect(fine)
    sparse, vast = cells < MIN_FINE_SHARE * width * height, width * height > MAX_ENLARGED_CELLS
    if enlarging and (sparse or vast):
        return None
    if enlarging and not cheap and cells < MIN_FINE_CELLS * len(look.words.scores):
        scale = MILD_SCALE
    x0, y0, x1, y1 = look.window
    across, down, margin = (x1 - x0) / fine.shape[1], (y1 - y0) / len(fine), CONTEXT / look.scale
    window = (
        max(x0, math.floor(x0 + x * across - margin)),
        max(y0, math.floor(y0 + y * down - margin)),
        min(x1, math.ceil(x0 + (x + width) * across + margin)),
        min(y1, math.ceil(y0 + (y + height) * down + margin)),
    )
    return window, scale


def _join(words: Words, scale: float, closer: Look, whole: Window) -> Words:
    """In its window, the closer look replaces the words that were small at `scale`."""

    def clear_of_cuts(found: Words, margin: float) -> NDArray[np.bool_]:
        room = (found.boxes - closer.window) * (1, 1, -1, -1)
        return np.asarray(((room >= margin / scale) | np.equal(closer.window, whole)).all(1))

    # The margins differ, so that a word near the cut is not left out by both looks.
    kept = words.where(~clear_of_cuts(words, 8) | (words.distances * scale >= LARGE))
    added = closer.words.where(clear_of_cuts(closer.words, 1))
    return kept + added.where(~_nesting(kept, added).pieces)


def _join_wide(words: Words, wide: Look) -> Words:
    """Huge words replace their pieces. Merely large ones go only where nothing was found."""
    sizes = wide.words.distances * wide.scale
    huge, large = map(wide.words.where, (sizes >= LARGE, (sizes >= SMALL) & (sizes < LARGE)))
    words = huge + words.where(~_nesting(huge, words).pieces)
    large = large.where(~_nesting(large, words).holders)
    return words + large.where(~_nesting(words, large).pieces)


class _Nesting(NamedTuple):
    holders: NDArray[np.bool_]  # for each whole
    pieces: NDArray[np.bool_]  # for each other word


def _nesting(wholes: Words, others: Words) -> _Nesting:
    """Which of `others` lie on which of `wholes`, and are not far smaller text of their own."""
    found = _Nesting(np.zeros(len(wholes.polygons), bool), np.zeros(len(others.polygons), bool))
    if not (wholes.polygons and others.polygons):
        return found
    x, y = (others.boxes[:, :2] + others.boxes[:, 2:]).T / 2
    by_y = np.argsort(y)
    # Only the words in the same band are tried, so a dense page costs no more for each word.
    bands = np.searchsorted(y[by_y], wholes.boxes[:, 1::2])
    for i in np.flatnonzero(bands[:, 0] < bands[:, 1]):
        near = by_y[slice(*bands[i])]
        near = near[(x[near] >= wholes.boxes[i, 0]) & (x[near] <= wholes.boxes[i, 2])]
        for j in near[others.distances[near] > wholes.distances[i] / 8]:
            centre = float(x[j]), float(y[j])
            # A curved word's centre is off the word, but then the two boxes are alike.
            alike = np.abs(others.boxes[j] - wholes.boxes[i]).max() < 2 * wholes.distances[i]
            if alike or cv2.pointPolygonTest(wholes.polygons[i], centre, False) >= 0:
                found.holders[i] = found.pieces[j] = True
    return found
