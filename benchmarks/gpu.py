"""Run every GPU test, then time each way of running a model on this machine's GPU.

    python benchmarks/gpu.py                                # the bundled model
    python benchmarks/gpu.py runs/rpt/best.pth --data data/icdar2015/test

With --data, each one is also scored beside the CPU.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from rpt.checkpoint import BUNDLED
from rpt.data.datasets import read_dataset
from rpt.evaluation.scoring import score_detector
from rpt_export.building import Sizes
from rpt_export.engine import export_engine
from rpt_export.onnx_file import export_onnx
from rpt_runtime import Detector, RptError
from rpt_runtime.backends.batching import BATCH
from rpt_runtime.backends.cuda import Gpu
from rpt_runtime.console import command_app, one_line_errors, say
from rpt_runtime.jobs.detection import AHEAD_ON_GPU
from rpt_runtime.pictures import read_picture
from rpt_runtime.tiling import resize

ROOT = Path(__file__).parents[1]
WIDTH, HEIGHT = 1280, 736
SECONDS = 3.0  # of warming up, and then of timing

app = command_app()


def rate(call: Callable[[], object], threads: int = 1) -> float:
    """Calls a second. Each call ends with its result on the host, so the GPU is synchronised."""

    def repeat(end: float) -> int:
        count = 0
        while time.perf_counter() < end:
            call()
            count += 1
        return count

    with ThreadPoolExecutor(threads) as pool:
        for _ in range(2):
            began = time.perf_counter()
            count = sum(pool.map(repeat, [began + SECONDS] * threads))
    return count / (time.perf_counter() - began)


def rivals(checkpoint: Path, scratch: Path) -> Iterator[tuple[str, Callable[[], Detector]]]:
    exact, half = scratch / "fp32.onnx", scratch / "fp16.onnx"
    export_onnx(checkpoint, exact)
    export_onnx(checkpoint, half, "fp16")

    def engine(precision: str) -> Detector:
        export_engine(exact, scratch / "m.trt", precision, Sizes(32, 1536, WIDTH, HEIGHT, BATCH))
        return Detector(scratch / "m.trt")

    yield "CPU fp32", partial(Detector, exact, device="cpu")
    yield "PyTorch fp16", partial(Detector, checkpoint, device="cuda")
    yield "ONNX Runtime fp16", partial(Detector, half, device="cuda")
    for precision in ("fp32", "fp16", "int8"):
        yield f"TensorRT {precision}", partial(engine, precision)


@app.command(help=__doc__)
@one_line_errors
def main(
    checkpoint: Annotated[Path, typer.Argument(show_default="bundled")] = BUNDLED,
    data: Annotated[Path | None, typer.Option(help="A folder of images/ and gt/.")] = None,
) -> None:
    with closing(Gpu(0)) as gpu:
        print(gpu.name)
    samples = read_dataset(data, "test") if data else []
    failed = subprocess.run(
        [sys.executable, "-m", "pytest", "-m", "gpu", "-n0"], cwd=ROOT
    ).returncode
    frame = resize(read_picture(ROOT / "docs" / "example.jpg"), WIDTH, HEIGHT)
    batch = np.stack([frame] * BATCH)
    print(f"| Frames a second | Network | In batches of {BATCH} | Frame to polygons | IoU F |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, make in rivals(checkpoint, Path(scratch)):
            try:
                detector = make()
            except RptError as error:
                say(f"{name} did not run: {error}")
                failed = 1
                continue
            alone = rate(partial(detector.backend, frame[None]))
            batched = BATCH * rate(partial(detector.backend, batch))
            whole = rate(partial(detector, frame), AHEAD_ON_GPU)
            f = f"{score_detector(detector, samples).measures()['iou']['f']:.1f}" if data else ""
            print(f"| {name} | {alone:.0f} | {batched:.0f} | {whole:.0f} | {f} |")
    raise typer.Exit(failed)


if __name__ == "__main__":
    app()
