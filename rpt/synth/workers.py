"""Writing a series of pictures on all cores."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rpt.processes import one_thread, worker_context
from rpt.synth.generate import make_picture, write_picture
from rpt.synth.resources import Resources

PICTURES_A_WORKER = 50  # with fewer, another process does not pay for its start

_resources: Resources  # of a worker


def write_series(
    resources: Resources, seed: int, count: int, folder: Path, draw: bool
) -> Iterator[None]:
    """Yield once for each picture written."""
    workers = min(os.cpu_count() or 1, count // PICTURES_A_WORKER + 1)
    with ProcessPoolExecutor(workers, worker_context(), _start, (resources,)) as pool:
        yield from pool.map(partial(_write, seed, folder, draw), range(count), chunksize=4)


def _start(resources: Resources) -> None:
    global _resources
    _resources = resources
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that Ctrl-C leaves no picture half written
    one_thread()


def _write(seed: int, folder: Path, draw: bool, index: int) -> None:
    write_picture(make_picture(_resources, seed, index), folder, draw)
