"""Commands from the start of their process to its end."""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rpt_export.parity import LIMITS
from rpt_runtime.backends.opening import BUNDLED, CHECKPOINT_MAGIC, read_model
from timing import Table, medians, milliseconds

# Appended to a program, it reports that process's own peak. getrusage would count its parent's.
_REPORT_PEAK = """
import pathlib, re, sys
status = pathlib.Path("/proc/self/status")
peak = re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else "nan"
print(peak, file=sys.stderr)
"""
_COMMAND = """
from {}.cli import app
if status := app(standalone_mode=False):
    raise SystemExit(status)
"""
_DETECT, _EXPORT = _COMMAND.format("rpt_runtime"), _COMMAND.format("rpt_export")
_PEER = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from rapidocr import RapidOCR
RapidOCR()(sys.argv[1], use_det=True, use_cls=False, use_rec=False)
"""


class _Program:
    def __init__(self, scratch: Path, source: str, *arguments: object) -> None:
        self._command = [sys.executable, "-c", source + _REPORT_PEAK, *map(str, arguments)]
        # An installed package has its bytecode, which a checkout may lack. A first run makes it.
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        self._environment = os.environ | bytecode

    def __call__(self) -> None:
        done = subprocess.run(self._command, env=self._environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        self.peak = float(done.stderr.split()[-1]) / 1024


def detecting(picture: Path, engine: Path, scratch: Path) -> Table:
    program, chosen = partial(_Program, scratch), [] if engine == BUNDLED else ["--engine", engine]
    programs = {
        "rpt-detect": program(_DETECT, picture, *chosen),
        "rpt-detect --help": program(_DETECT, "--help"),
    } | ({"RapidOCR": program(_PEER, picture)} if find_spec("rapidocr") else {})
    times = medians(1.0, *programs.values())
    return {
        name: {"Median ms": taken, "Peak MiB": each.peak}
        for (name, each), taken in zip(programs.items(), times, strict=True)
    }


def exporting(engine: Path, scratch: Path) -> Table:
    """Of the engine if it is a checkpoint, and else of the bundled one. It includes the check."""
    checkpoint = engine if read_model(engine).startswith(CHECKPOINT_MAGIC) else "bundled"
    export = partial(_Program, scratch, _EXPORT, "onnx", checkpoint, "--output", scratch / "x.onnx")
    export()()
    programs = {precision: export("--precision", precision) for precision in LIMITS}
    return {
        name: {"Seconds": milliseconds(each) / 1000, "Peak MiB": each.peak}
        for name, each in programs.items()
    }
