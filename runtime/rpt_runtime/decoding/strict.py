"""The process-wide settings of Pillow and OpenCV, borrowed only while something is decoded."""

from __future__ import annotations

import ctypes
import re
import threading
import warnings
from contextlib import ExitStack, suppress
from typing import Any

import cv2
from PIL import Image, ImageFile

from rpt_runtime.decoding.picture import MAX_PIXELS, TOO_LARGE
from rpt_runtime.errors import InputError

_IGNORE_PILLOW = ("ignore", None, Warning, re.compile(r"PIL\."), 0)
_opencv_log: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4 has these at the top


def _libtiff_error_handler_setter() -> Any:
    """libtiff prints its errors itself, and Pillow has no switch for that."""
    with suppress(OSError, AttributeError):  # not exported where it is linked statically
        setter = ctypes.PyDLL(Image.core.__file__).TIFFSetErrorHandler
        setter.argtypes, setter.restype = [ctypes.c_void_p], ctypes.c_void_p
        return setter
    return lambda handler: None


_set_libtiff_error_handler = _libtiff_error_handler_setter()


def _borrow() -> ExitStack:
    undo = ExitStack()
    undo.callback(setattr, Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    undo.callback(setattr, ImageFile, "LOAD_TRUNCATED_IMAGES", ImageFile.LOAD_TRUNCATED_IMAGES)
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = MAX_PIXELS, False
    undo.callback(_opencv_log.setLogLevel, _opencv_log.setLogLevel(0))
    undo.callback(_set_libtiff_error_handler, _set_libtiff_error_handler(None))
    # catch_warnings would also undo whatever other threads do to the filters meanwhile.
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_PILLOW)
    undo.callback(lambda: _IGNORE_PILLOW in filters and filters.remove(_IGNORE_PILLOW))
    return undo


class Strict:
    """Within this, the pixel limit is ours, half a picture is an error, and libraries are silent.

    The first thread in changes the settings and the last one out restores them.
    """

    _lock = threading.Lock()
    _users = 0
    _undo = ExitStack()

    def __init__(self, source: str) -> None:
        self.source = source

    def __enter__(self) -> None:
        with Strict._lock:
            if not Strict._users:
                Strict._undo = _borrow()
            Strict._users += 1

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with Strict._lock:
            Strict._users -= 1
            if not Strict._users:
                Strict._undo.close()
        if isinstance(error, Image.DecompressionBombError):  # raised before we can see the size
            found = re.search(r"\d+", str(error))
            pixels = f"{int(found[0]):,}" if found else "more"
            cause = f"{TOO_LARGE}: {pixels}, where the limit is {MAX_PIXELS:,} pixels"
            raise InputError(self.source, cause) from error
