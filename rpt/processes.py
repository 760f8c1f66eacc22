"""How worker processes start."""

from __future__ import annotations

import multiprocessing
import sys
from multiprocessing.context import BaseContext

import cv2


def worker_context() -> BaseContext:
    """Forked workers share the pictures in memory; Python's default copies them into each."""
    one_thread()  # a forked worker would wait for ever for OpenCV's threads, which it lacks
    return multiprocessing.get_context("fork" if sys.platform == "linux" else None)


def one_thread(worker: int = 0) -> None:
    cv2.setNumThreads(1)
