"""File to polygons, one picture at a time, with the rivals in turns in one process."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from tqdm import trange

from rpt.data.datasets import Sample
from rpt.evaluation.measures import Counts, count
from rpt_runtime import Detector, _postproc, looks
from rpt_runtime import detector as detector_module
from rpt_runtime.backends.onnx_runtime import import_onnxruntime
from rpt_runtime.backends.openvino_cpu import import_openvino
from rpt_runtime.detections import Floats
from rpt_runtime.pictures import Picture
from timing import Table, spread

Rival = Callable[[Path], Sequence[Floats]]

PEER, PEER_AT_BEST = "RapidOCR as installed", "RapidOCR on OpenVINO"
TURN = 25  # pictures; an idle rival's threads spin on for a moment, which long turns hide


def ours(detector: Detector) -> Rival:
    return lambda path: detector(path).polygons


def peer(on_openvino: bool) -> Rival:
    # Imported our way first, the libraries send no telemetry for the peer either.
    import_openvino() if on_openvino else import_onnxruntime()
    from rapidocr import EngineType, RapidOCR

    changes: dict[str, Any] = {}
    if on_openvino:
        # Left to itself, OpenVINO takes bfloat16 where the processor has it.
        changes["EngineConfig.openvino.inference_precision_hint"] = None
        changes["Det.engine_type"] = EngineType.OPENVINO
    reader = RapidOCR(params={"Global.log_level": "error", **changes})

    def detect(path: Path) -> Sequence[Floats]:
        boxes = getattr(reader(path, use_det=True, use_cls=False, use_rec=False), "boxes", None)
        return [] if boxes is None else list(np.asarray(boxes, np.float32))

    return detect


def race(rivals: dict[str, Rival], samples: Sequence[Sample]) -> Table:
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

    table: Table = {}
    for name, each in times.items():
        table[name] = row = {"Mean ms": np.mean(each), **spread(each)}
        for column, other in (("Times RapidOCR", PEER), ("Times its best", PEER_AT_BEST)):
            row |= {column: sum(times[other]) / sum(each)} if other in times else {}
        scores = counts[name].measures()
        if counts[name].labels:
            # The peer finds lines, so its IoU on labels of words would say nothing.
            row["IoU F"] = "" if name in (PEER, PEER_AT_BEST) else scores["iou"]["f"]
            row |= {f"Coverage {key[0].upper()}": x for key, x in scores["coverage"].items()}
    return table


def stages(detector: Detector, samples: Sequence[Sample]) -> dict[str, float]:
    """Each stage's share of the time, in percent."""
    spent: Counter[str] = Counter()

    def timed(stage: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        began = time.perf_counter_ns()
        result = call(*arguments, **options)
        spent[stage] += time.perf_counter_ns() - began
        return result

    def watch(owner: Any, name: str, stage: str) -> Any:
        call = partial(timed, stage, getattr(owner, name))
        return patch.object(owner, name, lambda *arguments, **options: call(*arguments, **options))

    with (
        watch(detector_module, "open_picture", "Decode %"),
        watch(Picture, "pixels", "Decode %"),
        watch(looks, "resize", "Resize %"),
        watch(type(detector.backend), "__call__", "Network %"),
        watch(_postproc, "extract", "Post-process %"),
    ):
        for sample in samples:
            timed("all", detector, sample.picture)
    whole = spent.pop("all")
    shares = {stage: 100 * each / whole for stage, each in spent.items()}
    return shares | {"Rest %": 100 - sum(shares.values())}
