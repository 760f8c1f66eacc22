"""File to polygons, one picture at a time: RPT beside RapidOCR's default detector.

    python benchmarks/fps.py                        # generated pictures
    python benchmarks/fps.py data/icdar2015/test    # labelled sets, which are also scored

The rivals take turns in one process, so that their ratio holds on a noisy machine.
"""

import json
import os
import platform
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from tqdm import trange

from rpt.data.datasets import Sample, read_dataset
from rpt.evaluation.measures import Counts, count
from rpt.synth.generate import make_picture, write_picture
from rpt.synth.resources import Resources
from rpt_runtime import Detector
from rpt_runtime.backends.onnx_runtime import import_onnxruntime
from rpt_runtime.backends.opening import installed_backends
from rpt_runtime.backends.openvino_cpu import import_openvino
from rpt_runtime.console import command_app, one_line_errors, say
from rpt_runtime.detections import Floats
from rpt_runtime.files import atomic

Rival = Callable[[Path], Sequence[Floats]]

PEER = "RapidOCR as installed"
TURN = 25  # pictures; an idle rival's threads spin on for a moment, which long turns hide
GENERATED = 50

app = command_app()


def ours(engine: Path | None, backend: str) -> Rival:
    detector = Detector(engine, backend=backend)
    return lambda path: detector(path).polygons


def peer(on_openvino: bool) -> Rival:
    # Imported our way first, the libraries send no telemetry for the peer either.
    import_openvino() if on_openvino else import_onnxruntime()
    from rapidocr import EngineType, RapidOCR

    changes = {"Det.engine_type": EngineType.OPENVINO} if on_openvino else {}
    reader = RapidOCR(params={"Global.log_level": "error", **changes})

    def detect(path: Path) -> Sequence[Floats]:
        boxes = getattr(reader(path, use_det=True, use_cls=False, use_rec=False), "boxes", None)
        return [] if boxes is None else list(np.asarray(boxes, np.float32))

    return detect


def race(rivals: dict[str, Rival], samples: Sequence[Sample]) -> dict[str, dict[str, Any]]:
    times: dict[str, list[float]] = {name: [] for name in rivals}
    counts = dict.fromkeys(rivals, Counts())
    for rival in rivals.values():
        rival(samples[0].picture)
    for start in trange(0, len(samples), TURN, leave=False, disable=None):
        turn = samples[start : start + TURN]
        for sample in turn:  # or the first rival would pay for the disk
            sample.picture.read_bytes()
        for name, rival in rivals.items():
            found = []
            for sample in turn:
                began = time.perf_counter()
                found.append(rival(sample.picture))
                times[name].append(1000 * (time.perf_counter() - began))
            counts[name] = sum(map(count, (s.words for s in turn), found), counts[name])
    return {
        name: {
            "mean_ms": np.mean(each),
            "median_ms": np.median(each),
            "p95_ms": np.percentile(each, 95),
            "speed_over_peer": sum(times[PEER]) / sum(each) if PEER in times else None,
            **counts[name].record(),
        }
        for name, each in times.items()
    }


def print_table(title: str, rows: dict[str, dict[str, Any]]) -> None:
    print(f"\n| {title} | Mean ms | Median | 95th | Speed | IoU F | Coverage P / R / F |")
    print("|---" * 7 + "|")
    for name, row in rows.items():
        speed = f"{row['speed_over_peer']:.1f}x" if row["speed_over_peer"] else ""
        times = " | ".join(f"{row[key]:.1f}" for key in ("mean_ms", "median_ms", "p95_ms"))
        coverage = " / ".join(f"{value:.1f}" for value in row["coverage"].values())
        print(f"| {name} | {times} | {speed} | {row['iou']['f']:.1f} | {coverage} |")


def hardware() -> str:
    name = platform.processor() or platform.machine()
    if "openvino" in installed_backends():
        name = import_openvino().Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


@app.command(help=__doc__)
@one_line_errors
def main(
    sets: Annotated[list[Path] | None, typer.Argument(help="Folders of images/ and gt/.")] = None,
    engine: Annotated[Path | None, typer.Option(help="[default: the bundled model]")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Pictures of each set.")] = None,
    all_backends: Annotated[
        bool, typer.Option("--all-backends", help="Also run each on its other backend.")
    ] = False,
    output: Annotated[Path | None, typer.Option(help="Write the figures as JSON too.")] = None,
) -> None:
    backends = installed_backends()[: None if all_backends else 1]
    rivals = {f"RPT on {backend}": ours(engine, backend) for backend in backends}
    if find_spec("rapidocr"):
        rivals[PEER] = peer(on_openvino=False)
        if all_backends and "openvino" in backends:
            rivals["RapidOCR on openvino"] = peer(on_openvino=True)
    else:
        say("RapidOCR is not installed, so there is no ratio; run: pip install '.[bench]'")

    print(machine := hardware())
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        if not sets:
            resources = Resources.load()
            for index in range(limit or GENERATED):  # training uses seed 0
                write_picture(make_picture(resources, 12345, index), Path(scratch))
        for folder in sets or [Path(scratch)]:
            title = "/".join(folder.resolve().parts[-2:]) if sets else "generated"
            results[title] = race(rivals, read_dataset(folder)[:limit])
            print_table(title, results[title])
    if output:
        with atomic(output) as draft:
            draft.write_text(json.dumps({"hardware": machine, "sets": results}, indent=1))


if __name__ == "__main__":
    app()
