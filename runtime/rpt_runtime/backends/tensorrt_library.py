"""TensorRT or TensorRT-RTX, whichever is installed. They share nearly all of one API."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rpt_runtime.errors import NoGpuError, OutOfGpuMemoryError, RptError

STANDARD, RTX = "tensorrt", "tensorrt_rtx"
TITLES = {STANDARD: "TensorRT", RTX: "TensorRT-RTX"}
_OLDEST = {STANDARD: (10, 3), RTX: (1, 2)}


class Library:
    def __init__(self, name: str, module: Any) -> None:
        self.name, self.module, self.version = name, module, str(module.__version__)
        self.title = f"{TITLES[name]} {self.version}"
        if tuple(map(int, self.version.split(".")[:2])) < _OLDEST[name]:
            oldest = ".".join(map(str, _OLDEST[name]))
            raise RptError(f"{self.title} is too old; install {oldest} or later")
        errors: list[str] = []
        self._errors = errors

        class Logger(module.ILogger):
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(module.ILogger.ERROR):
                    errors.append(message)

        # TensorRT keeps the first logger that it is given, so there is one for the process.
        self.logger = Logger()

    def forget_errors(self) -> None:
        self._errors.clear()

    def failure(self, what: str) -> RptError:
        """A call reports failure with None or False, and gives its reason to the logger."""
        errors = [" ".join(each.split()) for each in self._errors]
        self.forget_errors()
        if any("outofmemory" in each.lower().replace(" ", "") for each in errors):
            return OutOfGpuMemoryError()
        if self.name == RTX and any("not support this compute capability" in x for x in errors):
            return NoGpuError(
                f"{self.title} does not run on this kind of GPU; in the checkout, "
                "run: pip install '.[tensorrt]', and build with that"
            )
        return RptError(f"{what}; {self.title} says: {errors[-1][:300]}" if errors else what)


def find_library(preferred: str = STANDARD) -> Library:
    installed = [name for name in TITLES if find_spec(name)]
    if not installed:
        raise NoGpuError(
            "TensorRT is not installed; in the checkout, run: pip install '.[tensorrt]'"
        )
    return _library(preferred if preferred in installed else installed[0])


@cache
def _library(name: str) -> Library:
    try:
        return Library(name, import_module(name))
    except ImportError as error:
        raise NoGpuError(f"{TITLES[name]} is installed, but does not load: {error}") from error
