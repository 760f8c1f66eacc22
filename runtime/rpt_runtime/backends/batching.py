"""Threads in front of a GPU: those that wait with pixels of one size run as one batch."""

from __future__ import annotations

import threading
import weakref
from concurrent.futures import Future

import numpy as np

from rpt_runtime.backends.protocol import Backend, Maps
from rpt_runtime.decoding.picture import Pixels

BATCH = 4  # unless an engine says otherwise
BATCH_PIXELS = 6_000_000  # bounds the GPU's memory


class Batcher:
    """No call waits for company, so one thread alone loses no time."""

    def __init__(self, backend: Backend, batch: int = BATCH) -> None:
        self.name, self.settings, self.batch = backend.name, backend.settings, batch
        self._backend = backend
        self._waiting: dict[Future[Maps], Pixels] = {}
        self._listing, self._running = threading.Lock(), threading.Lock()

    def __call__(self, batch: Pixels) -> Maps:
        mine: Future[Maps] = Future()
        with self._listing:
            self._waiting[mine] = batch
        try:
            with self._running:
                if not mine.done():
                    self._run(self._company(mine))
        finally:
            with self._listing:
                self._waiting.pop(mine, None)
        return mine.result()

    def _company(self, mine: Future[Maps]) -> dict[Future[Maps], Pixels]:
        with self._listing:
            shape = self._waiting[mine].shape
            room = min(self.batch, BATCH_PIXELS // (shape[1] * shape[2])) // shape[0]
            alike = [f for f, pixels in self._waiting.items() if pixels.shape == shape]
            others = [f for f in alike if f is not mine and not f.done()]
            size = self._size(1 + len(others), max(room, 1))
            return {f: self._waiting[f] for f in [mine, *others][:size]}

    def _size(self, waiting: int, room: int) -> int:
        return min(waiting, room)

    def _infer(self, batch: Pixels) -> Maps:
        return self._backend(batch)

    def _run(self, calls: dict[Future[Maps], Pixels]) -> None:
        """If this fails, only its own caller hears of it. The others then try for themselves."""
        batches = list(calls.values())
        maps = self._infer(batches[0] if len(batches) == 1 else np.concatenate(batches))
        parts = {name: np.split(values, len(calls)) for name, values in maps.items()}
        for index, call in enumerate(calls):
            call.set_result({name: each[index] for name, each in parts.items()})


class CudnnBatcher(Batcher):
    """cuDNN plans for each new shape, which takes as long as dozens of runs. So a batch is full
    or single, and all run on one thread, as PyTorch keeps the plans for each thread.
    """

    def __init__(self, backend: Backend) -> None:
        # Unlike an executor, this still serves a program's threads once its main one has ended.
        from multiprocessing.pool import ThreadPool

        super().__init__(backend)
        self._thread = ThreadPool(1)
        weakref.finalize(self, self._thread.close)

    def _size(self, waiting: int, room: int) -> int:
        return room if waiting >= room else 1

    def _infer(self, batch: Pixels) -> Maps:
        return self._thread.apply(self._backend, (batch,))
