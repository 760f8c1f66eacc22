"""`Detector`, the one way from a picture to its text."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from rpt_runtime import scales
from rpt_runtime.backends.opening import BUNDLED, open_backend
from rpt_runtime.backends.protocol import Backend
from rpt_runtime.detections import Detections
from rpt_runtime.errors import InputError, blaming
from rpt_runtime.heat import lay_over
from rpt_runtime.looks import look
from rpt_runtime.pictures import (
    MAX_PIXELS,
    PDF_DPI,
    Picture,
    Pixels,
    Source,
    open_picture,
    read_pages,
)
from rpt_runtime.reading_order import reading_order
from rpt_runtime.tiling import round_up

SCALES = (0.01, 8.0)


class Detector:
    """Finds the words in pictures. Threads may share one.

        detector = Detector()              # the bundled model
        found = detector("street.jpg")     # a path, bytes, a PIL image or an RGB array
        for page in detector.stream("report.pdf"):
            print(page.index, len(page))

    Args:
        engine: An ONNX file or a TensorRT engine from ``rpt-export``, or a checkpoint.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        backend: What runs an ONNX file: ``auto``, ``openvino`` or ``onnxruntime``.
        threads: How many cores the network may use. By default, all.
        min_score: Replaces the model's own lowest score.
        scale: Read each picture once, at this multiple of its size. By default, the scales
            are chosen for each picture.
    """

    def __init__(
        self,
        engine: str | os.PathLike[str] | Backend | None = None,
        *,
        device: str = "auto",
        backend: str = "auto",
        threads: int | None = None,
        min_score: float | None = None,
        scale: float | None = None,
    ) -> None:
        if scale is not None and not SCALES[0] <= scale <= SCALES[1]:
            raise ValueError(f"scale must be from {SCALES[0]} to {SCALES[1]}, not {scale}")
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self._path = None
        if engine is None or isinstance(engine, str | os.PathLike):
            self._path = BUNDLED if engine is None else Path(engine)
            engine = open_backend(self._path, device, backend, threads)
            check_maps(engine, self._path)
        self.backend, self.scale, self.settings = engine, scale, engine.settings
        if min_score is not None:
            self.settings = replace(self.settings, min_score=float(min_score))

    def __call__(self, source: Source | Picture) -> Detections:
        picture = self._open(source)
        width, height = picture.width, picture.height
        look_at = partial(look, self.backend, self.settings, picture)
        if self.scale is None:
            words = scales.search(look_at, width, height, self.settings)
        else:
            words = look_at((0, 0, width, height), self.scale).words
        found = Detections(
            words.polygons, words.scores, width, height, picture.source, picture.index, picture.time
        )
        return found[reading_order(found.quads)]

    def stream(self, source: Source | int, *, dpi: float = PDF_DPI) -> Iterator[Detections]:
        """Detect each page of a PDF or TIFF, or each frame of a video or of camera `source`."""
        return map(self, read_pages(source, dpi=dpi))

    def prefetch(self, picture: Picture) -> None:
        """Decode what the first look needs, so that another thread can do it ahead of time."""
        picture.pixels(min(self._first_scale(picture), 1.0))

    def heat_map(self, source: Source | Picture, name: str = "probability") -> Pixels:
        """Return the picture in RGB with a map over it: ``probability``, or RPT's ``score``."""
        picture = self._open(source)
        whole, scale = (0, 0, picture.width, picture.height), self._first_scale(picture)
        maps = look(self.backend, self.settings, picture, whole, scale).maps
        if name not in maps:
            raise ValueError(f"this model has no {name} map, only {' and '.join(maps)}")
        return lay_over(picture.pixels(), maps[name])

    def _open(self, source: Source | Picture) -> Picture:
        picture = source if isinstance(source, Picture) else open_picture(source)
        if self.scale and picture.width * picture.height * self.scale**2 > MAX_PIXELS:
            raise InputError(picture.source, f"over {MAX_PIXELS:,} pixels at scale {self.scale}")
        return picture

    def _first_scale(self, picture: Picture) -> float:
        return self.scale or scales.first_scale(picture.width, picture.height, self.settings)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the model file and with every setting that changes the results."""
        digest = hashlib.sha256(self._path.read_bytes() if self._path else b"")
        digest.update(repr((self.settings, self.scale)).encode())
        return digest.hexdigest()[:16]


def check_maps(backend: Backend, path: Path) -> None:
    """Refuse a file whose graph does not fit its settings now, and not at some later picture."""
    stride, longest = backend.settings.stride, backend.settings.max_side
    height = round_up(backend.settings.min_side, stride)
    width = min(height + 2 * stride, longest)
    cause = "its network does not turn pixels into RPT's maps"
    with blaming(path, cause):
        maps = backend(np.zeros((1, height, width, 3), np.uint8))
        for each in (maps["probability"], *maps.values()):
            step = height // each.shape[2]
            fits = each.shape == (1, 1, height / step, width / step) and stride % step == 0
            if not fits or each.dtype != np.float32:
                raise InputError(path, cause)
