"""Writing files so that no reader ever sees half of one, and no two writers share one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a draft path, which becomes `path` only if the block ends without an error.

    Unless it is `durable`, a power cut soon afterwards may leave it empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def alone(lock: Path, refusal: Exception) -> Iterator[None]:
    """Hold the file `lock`, or raise `refusal` if another process does. A kill frees it."""
    from filelock import FileLock, Timeout  # slow to import, and a call may write no file

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise refusal from None
    with held:
        yield
