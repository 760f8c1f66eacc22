"""The ``rpt-eval`` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from rpt_runtime.console import (
    DeviceOption,
    EngineOption,
    MinScoreOption,
    command_app,
    one_line_errors,
)
from rpt_runtime.errors import InputError

app = command_app()


@app.command()
@one_line_errors
def main(
    labels: Annotated[
        Path,
        typer.Argument(
            help="A folder with images/ and gt/. With --detections, also a folder or zip of labels."
        ),
    ],
    engine: EngineOption = None,
    detections: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder or zip of text files, or a .jsonl file."),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Only the pictures that rpt-train holds out.")
    ] = False,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score a model, or saved detections, by IoU and by coverage."""
    if detections and (engine or held_out or min_score is not None):
        raise typer.BadParameter("--detections excludes --engine, --held-out and --min-score")

    from tqdm import tqdm

    from rpt.data.datasets import read_dataset, split
    from rpt.evaluation.scoring import score_detector, score_saved
    from rpt_runtime.detector import Detector

    if detections:
        counts = score_saved(labels, detections)
    else:
        samples = split(read_dataset(labels))[1] if held_out else read_dataset(labels)
        if not samples:
            raise InputError(labels, "is too small to have held-out pictures")
        detector = Detector(engine, device=device, min_score=min_score)
        counts = score_detector(detector, tqdm(samples, unit="picture", leave=False, disable=None))

    if not sys.stdout.isatty():
        print(json.dumps(counts.record()))
        return
    print(f"{counts.labels} labels, {counts.detections} detections kept, {counts.matched} matched")
    print(f"{'':10}{'precision':>10}{'recall':>10}{'F':>10}")
    for name, ratios in counts.measures().items():
        print(f"{name:10}" + "".join(f"{value:10.2f}" for value in ratios.values()))
