"""Pictures in, text polygons out.

from rpt_runtime import Detector

found = Detector()("street.jpg")
found.polygons, found.scores
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rpt_runtime.detections import Detections
    from rpt_runtime.detector import Detector
    from rpt_runtime.errors import InputError, RptError
    from rpt_runtime.jobs.detection import detect_all

__all__ = ["Detections", "Detector", "InputError", "RptError", "detect_all"]
_HOMES = {
    "Detections": "detections",
    "Detector": "detector",
    "InputError": "errors",
    "RptError": "errors",
    "detect_all": "jobs.detection",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps numpy and OpenCV out of a command's --help.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
