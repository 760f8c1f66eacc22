"""A quick start and end for ``rpt-detect``, which may have only one picture to detect."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress
from typing import Any

import typer

# With one of these, the bundled model would probably be opened for nothing.
_UNUSUAL = ("--engine", "--device", "--backend", "--threads", "--version", "--help", "-h")


class QuickApp(typer.Typer):
    """Run as a program, it has the network compile during parsing and the remaining imports."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        gc.disable()  # imports make many objects and hardly any garbage
        try:
            if sys.argv[1:] and not any(each.startswith(_UNUSUAL) for each in sys.argv[1:]):
                _open_early()
            return super().__call__(*arguments, **options)
        finally:
            imports_done()


def _open_early() -> None:
    # NumPy and OpenCV each start threads for linear algebra, which spin and are never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with suppress(Exception):  # the command will meet it again, and report it
            from rpt_runtime.backends.opening import open_bundled_early

            open_bundled_early()
    except KeyboardInterrupt:
        sys.exit(130)


def imports_done() -> None:
    """Collect garbage again, but never search what is there now, not even at the exit."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
