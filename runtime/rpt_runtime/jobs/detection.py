"""Many inputs in, their results out in the same order, with decoding ahead of detection."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace

from rpt_runtime.backends.batching import Batcher
from rpt_runtime.backends.openvino_cpu import OpenVinoBackend
from rpt_runtime.detections import Detections
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, RptError
from rpt_runtime.jobs.inputs import Input, can_block, find_inputs
from rpt_runtime.pictures import PDF_DPI, Picture

AHEAD = 4  # pictures under way at once
AHEAD_ON_GPU = 12  # one batch being decoded, one in the network and one being post-processed
AHEAD_PIXELS = 64_000_000  # in all of them; a larger picture is worked on alone


@dataclass(frozen=True)
class Page:
    picture: Picture
    found: Detections


Event = Input | Page | InputError


def detect_all(
    inputs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    detector: Detector | None = None,
    *,
    dpi: float = PDF_DPI,
) -> Iterator[Detections | InputError]:
    """Yield the result of each picture, page and frame in `inputs`, in order.

        for result in detect_all(["photos", "report.pdf"]):
            print(result if isinstance(result, InputError) else result.boxes)

    The inputs are those of ``rpt-detect``. A bad one is yielded, not raised, and the rest go on.
    """
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    for event in events(find_inputs(map(os.fsdecode, names)), detector or Detector(), dpi):
        if not isinstance(event, Input):
            yield event.found if isinstance(event, Page) else event
        del event  # or its pixels would stay while the next picture is decoded


def events(
    inputs: Iterable[Input],
    detector: Detector,
    dpi: float,
    start: Callable[[Input], int | None] = lambda source: 0,
) -> Generator[Event, None, None]:
    """Yield each input, then its results. `start` gives its first page, or None for no page."""
    on_gpu = isinstance(detector.backend, Batcher)
    ahead = AHEAD_ON_GPU if on_gpu else AHEAD
    pool = ThreadPoolExecutor(ahead)  # has no thread until it is given work
    # Any other backend would crowd the cores with several runs that each use them all.
    shares_itself = on_gpu or isinstance(detector.backend, OpenVinoBackend)
    turn = nullcontext() if shares_itself else threading.Lock()
    enlarged = max(detector.scale or 1, 1) ** 2
    queue: deque[tuple[Input | InputError | Future[Page | InputError], int]] = deque()

    def detect(source: Input, picture: Picture) -> Page | InputError:
        try:
            detector.prefetch(picture)
            with turn:
                return Page(picture, replace(detector(picture), source=source.name))
        except Exception as error:
            return _failure(source, error)

    def due(pictures: int = 0, pixels: int = 0) -> Iterator[Event]:
        """Yield what is ready, and wait until no more than this much is under way."""
        while queue:
            sizes = [size for _, size in queue if size]
            fits = len(sizes) <= pictures and sum(sizes) <= pixels and len(queue) <= 4 * ahead
            head = queue[0][0]
            if fits and isinstance(head, Future) and not head.done():
                return
            queue.popleft()
            yield head.result() if isinstance(head, Future) else head

    first = True
    try:
        for source in inputs:
            queue.append((source, 0))
            # Results must not wait behind a read that may take for ever.
            slow = source.live or can_block(source.name)
            yield from due() if slow else due(ahead - 1, AHEAD_PIXELS)
            for picture in _read(source, start(source), dpi):
                if isinstance(picture, InputError):
                    queue.append((picture, 0))
                    continue
                size = round(picture.width * picture.height * enlarged)
                # A single picture needs no thread, and a camera's frames go stale in a queue.
                if first or size > AHEAD_PIXELS or source.camera is not None:
                    yield from due()
                    yield detect(source, picture)
                else:
                    yield from due(ahead - 1, AHEAD_PIXELS - size)
                    queue.append((pool.submit(detect, source, picture), size))
                first = False
                del picture
        yield from due()
    finally:
        pool.shutdown(cancel_futures=True)


def _read(source: Input, start: int | None, dpi: float) -> Iterator[Picture | InputError]:
    try:
        if start is not None:
            yield from source.pages(start, dpi)
    except Exception as error:
        yield _failure(source, error)


def _failure(source: Input, error: Exception) -> InputError:
    """Whatever one input raises must not end the job. A new error holds no frames, so no pixels."""
    if isinstance(error, InputError):
        return InputError(source.name, error.cause)
    if isinstance(error, MemoryError):
        return InputError(source.name, "not enough memory")
    kind = "" if isinstance(error, RptError) else f"{type(error).__name__}: "
    return InputError(source.name, f"{kind}{error}")
