"""The ``rpt-eval`` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from rpt_runtime.console import (
    DeviceOption,
    EngineOption,
    Level,
    LevelOption,
    MinScoreOption,
    command_app,
    one_line_errors,
    say,
)
from rpt_runtime.errors import InputError

app = command_app()


@app.command()
@one_line_errors
def main(
    labels: Annotated[
        Path,
        typer.Argument(help="A labelled set. With --detections, also a folder or zip of labels."),
    ],
    engine: EngineOption = None,
    detections: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Saved results, in any format but CSV."),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Only the pictures that rpt-train holds out.")
    ] = False,
    level: LevelOption = Level.WORD,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Draw the mistakes here, worst first."),
    ] = None,
    min_score: MinScoreOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Score a model, or saved detections, by IoU and by coverage."""
    lines = level is Level.LINE
    if detections and (engine or held_out or lines or min_score is not None):
        raise typer.BadParameter("--detections excludes --engine, --held-out, --level, --min-score")

    from tqdm import tqdm

    from rpt.data.datasets import read_dataset, split
    from rpt.evaluation.mistakes import check_empty, draw_mistakes
    from rpt.evaluation.scoring import detected, saved, total
    from rpt_runtime.detector import Detector

    if draw:
        check_empty(draw)
    if detections:
        cases = saved(labels, detections)
    else:
        samples = read_dataset(labels, "train" if held_out else "test", say)
        samples = split(samples)[1] if held_out else samples
        if not samples:
            raise InputError(labels, "is too small to have held-out pictures")
        detector = Detector(engine, device=device, min_score=min_score)
        bar = tqdm(samples, unit="picture", leave=False, disable=None)
        cases = list(detected(detector, bar, lines))
    counts = total(cases)
    if draw:
        draw_mistakes(cases, draw)
        say(f"in {draw}, hits are green, misses red, false alarms blue and don't-care grey")

    if not sys.stdout.isatty():
        print(json.dumps(counts.record()))
        return
    print(f"{counts.labels} labels, {counts.detections} detections kept, {counts.matched} matched")
    print(f"{'':10}{'precision':>10}{'recall':>10}{'F':>10}")
    for name, ratios in counts.measures().items():
        print(f"{name:10}" + "".join(f"{value:10.2f}" for value in ratios.values()))
