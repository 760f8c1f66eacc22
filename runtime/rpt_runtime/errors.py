"""The errors that a user can act on. Each one reads as a single line."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager


class RptError(Exception):
    """Something is wrong with the call, its files or the installation."""


class NoGpuError(RptError):
    """A GPU was asked for, and it, its driver or a library for it is missing."""


class OutOfGpuMemoryError(RptError):
    def __str__(self) -> str:
        return "the GPU is out of memory; free some, or use smaller pictures or batches"


class InputError(RptError):
    """A file or another input cannot be used. It prints as ``source: cause``."""

    def __init__(self, source: str | os.PathLike[str], cause: str) -> None:
        self.source = os.fspath(source)
        self.cause = " ".join(cause.split())
        super().__init__(self.source, self.cause)

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


@contextmanager
def blaming(source: str | os.PathLike[str], cause: str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into an `InputError`.

    The system's own reason, such as "no such file or directory", wins over `cause`.
    """
    try:
        yield
    except (RptError, MemoryError):
        raise
    except Exception as error:
        # EINVAL is a library seeking to an offset that a damaged file gave it.
        by_system = isinstance(error, OSError) and error.errno != errno.EINVAL
        reason = getattr(error, "strerror", None) if by_system else None
        raise InputError(source, reason.lower() if reason else cause) from error
