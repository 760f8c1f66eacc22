"""How far a run has come, in minutes, steps or epochs."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Clock:
    """The seconds that a run has had, over all the times it was resumed."""

    seconds: float = 0.0
    _mark: float = 0.0

    def tick(self) -> None:
        mark, self._mark = self._mark, time.monotonic()
        self.seconds += self._mark - mark

    @contextmanager
    def running(self) -> Iterator[None]:
        """Time that the process spends paused (Ctrl-Z, SIGSTOP) does not count."""

        def restart(*_: object) -> None:
            self._mark = time.monotonic()

        restart()
        if not hasattr(signal, "SIGCONT") or threading.current_thread() != threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGCONT, restart)
        try:
            yield
        finally:
            signal.signal(signal.SIGCONT, before)


@dataclass(frozen=True)
class Budget:
    """The first of these that is set. An epoch is one crop for each training picture."""

    minutes: float | None = None
    steps: int | None = None
    epochs: int = 1

    def progress(self, seconds: float, steps: int, epochs: float) -> float:
        if self.minutes:
            return seconds / (60 * self.minutes)
        return steps / self.steps if self.steps else epochs / self.epochs
