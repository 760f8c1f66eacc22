"""A shape that keeps coming, as in a video, earns a faster way of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
Shape = tuple[int, ...]

# Capturing a CUDA graph takes about as long as a few runs. Each look and batch size has its own.
GRAPH_AFTER, GRAPHS = 8, 8


class PerShape(Generic[T]):
    """Makes a `T` once a shape has had `after` uses, and keeps the latest `kept` of them."""

    def __init__(self, after: int, kept: int) -> None:
        self._after, self._kept = after, kept
        self._uses: Counter[Shape] = Counter()
        self._made: dict[Shape, T] = {}

    def get(self, shape: Shape, make: Callable[[Shape], T], uses: int = 1) -> T | None:
        if shape not in self._made:
            self._uses[shape] += uses
            if self._uses[shape] < self._after:
                return None
            del self._uses[shape]
            if len(self._made) == self._kept:
                del self._made[next(iter(self._made))]
            self._made[shape] = make(shape)
        return self._made[shape]
