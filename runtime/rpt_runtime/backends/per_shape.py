"""A shape that keeps coming, as in a video, earns a faster way of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
Shape = tuple[int, ...]

# Capturing a CUDA graph takes about as long as a few runs. Each look and batch size has its own.
GRAPH_AFTER, GRAPHS = 8, 8


class PerShape(Generic[T]):
    """Makes a `T` once a shape has had `after` uses, and keeps the `kept` that were used last.

    A shape's count starts again when many others have come in between. Otherwise, in a long
    stream of mixed sizes, each would in turn be made, and be dropped before it had paid.
    """

    def __init__(self, after: int, kept: int) -> None:
        self._after, self._kept = after, kept
        # In both, the shape that was used last comes last.
        self._uses: dict[Shape, int] = {}
        self._made: dict[Shape, T] = {}

    def get(self, shape: Shape, make: Callable[[Shape], T], uses: int = 1) -> T | None:
        if shape in self._made:
            made = self._made.pop(shape)
        elif (uses := uses + self._uses.pop(shape, 0)) < self._after:
            _make_room(self._uses, 2 * self._kept)
            self._uses[shape] = uses
            return None
        else:
            _make_room(self._made, self._kept)
            made = make(shape)
        self._made[shape] = made
        return made


def _make_room(entries: dict[Shape, T], limit: int) -> None:
    if len(entries) == limit:
        del entries[next(iter(entries))]
