"""The ``rpt-detect`` command."""

import signal
from enum import Enum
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
from rpt_runtime.starting import QuickApp, imports_done

app = command_app(QuickApp)


class Backend(Enum):
    AUTO = "auto"
    OPENVINO = "openvino"
    ONNXRUNTIME = "onnxruntime"


class Shape(Enum):
    POLYGON = "polygon"
    QUAD = "quad"


class Heat(Enum):
    PROBABILITY = "probability"
    SCORE = "score"


class Format(Enum):
    JSONL = "jsonl"
    CSV = "csv"
    ICDAR = "icdar"
    COCO = "coco"
    LABELME = "labelme"
    PADDLE = "paddle"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print("rpt-detect", metadata.version("rpt"))
        raise typer.Exit


@app.command()
@one_line_errors
def main(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT",
            help="Pictures, PDFs, videos, folders, - for standard input, or camera:N.",
        ),
    ],
    engine: EngineOption = None,
    device: DeviceOption = "auto",
    backend: Annotated[Backend, typer.Option(help="What runs an ONNX file.")] = Backend.AUTO,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores for the network.  [default: all]")
    ] = None,
    level: LevelOption = Level.WORD,
    shape: Annotated[
        Shape | None, typer.Option(help="A quad has four corners.  [default: polygon; icdar: quad]")
    ] = None,
    min_score: MinScoreOption = None,
    scale: Annotated[
        float | None,
        typer.Option(metavar="X", help="Read pictures at X times their size.  [default: chosen]"),
    ] = None,
    dpi: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Resolution of PDF pages.")
    ] = None,
    format: Annotated[
        Format | None, typer.Option(help="Of the results, on a terminal too.  [default: jsonl]")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The results' file; for icdar and labelme, a folder."),
    ] = None,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Write copies with the outlines here."),
    ] = None,
    heat: Annotated[
        Heat | None, typer.Option(help="Draw this map too. Only RPT has a score.")
    ] = None,
    crops: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Write each detection here, upright."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster: auto or HOST:PORT.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Do only what --output lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --output.")] = False,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find the text in pictures, PDFs and video.

    A terminal gets a summary. A pipe or --output gets JSON Lines: one object for each picture,
    page or frame. The exit status is 1 if an input failed, and 2 for a wrong call.
    """
    if output == Path("-"):
        output, format = None, format or Format.JSONL
    if format in (Format.ICDAR, Format.LABELME) and not output:
        raise typer.BadParameter(f"--format {format.value} needs --output, a folder")
    if cluster == "local":  # Ray would start an instance, with its own defaults
        raise typer.BadParameter("--cluster joins a running cluster; give auto or HOST:PORT")
    if resume and overwrite:
        raise typer.BadParameter("give --resume or --overwrite, not both")
    if resume and not output:
        raise typer.BadParameter("--resume needs --output")
    if heat and not draw:
        raise typer.BadParameter("--heat needs --draw")

    import numpy as np

    from rpt_runtime.detector import Detector
    from rpt_runtime.jobs.output import Output
    from rpt_runtime.jobs.report import harmless
    from rpt_runtime.jobs.results import RefusedError
    from rpt_runtime.jobs.run import Job
    from rpt_runtime.pictures import PDF_DPI

    imports_done()
    job = Job(
        inputs,
        dpi=dpi or PDF_DPI,
        options={
            "engine": engine.absolute() if engine and cluster else engine,
            "device": device,
            "backend": backend.value,
            "threads": threads,
            "min_score": min_score,
            "scale": scale,
        },
        output=Output(output, format.value if format else None, resume, overwrite),
        lines=level is Level.LINE,
        quads=shape is Shape.QUAD if shape else format is Format.ICDAR,
        draw=draw,
        heat=heat.value if heat else None,
        crops=crops,
        cluster=cluster,
    )
    # A polite kill ends the job as Ctrl-C does, so that a video is finished.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        job.check()
        try:
            # A cluster's GPUs are elsewhere. Here the model is only checked.
            detector = Detector(**{**job.options, "device": "auto" if cluster else device})
            if heat:  # a model without that map is refused before anything is written
                detector.heat_map(np.zeros((8, 8, 3), np.uint8), heat.value)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        failed = job.run(detector)
    except RefusedError as error:
        say(harmless(f"error: {error}"))
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        say("stopped; --resume does the rest" if job.resumable else "stopped")
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, usual)
    if failed:
        raise typer.Exit(1)
