"""The ``rpt-export`` command."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rpt_runtime.console import DeviceOption, command_app, one_line_errors, say

app = command_app()


class Precision(str, Enum):
    fp32 = "fp32"
    fp16 = "fp16"
    int8 = "int8"


Calibration = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Pictures for int8, not generated ones. Repeatable."),
]
Channels = tuple[float, float, float]
Prompt = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For RPT, a word to fold in place of 'text'.")
]


@app.callback()
def main() -> None:
    """Turn a checkpoint into a model that runs without PyTorch."""


def _check_calibration(calibration: list[Path] | None, precision: Precision) -> None:
    if calibration and precision != Precision.int8:
        raise typer.BadParameter("--calibration goes with --precision int8")


def _say_written(output: Path, precision: Precision) -> None:
    say(f"wrote {output}: {precision.value}, {output.stat().st_size / 1e6:.1f} MB")


@app.command()
@one_line_errors
def onnx(
    checkpoint: Annotated[Path, typer.Argument(help="A .pth file from rpt-train, or 'bundled'.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: the checkpoint's, with .onnx]")
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="int8 is the fastest on a CPU.")
    ] = Precision.fp32,
    calibration: Calibration = None,
    prompt: Prompt = None,
) -> None:
    """Write an ONNX file, after checking it against the checkpoint."""
    _check_calibration(calibration, precision)

    from rpt_export.onnx_file import export_onnx
    from rpt_export.parity import LIMITS

    output = output or checkpoint.parent / f"{checkpoint.stem}.onnx"
    export = export_onnx(checkpoint, output, precision.value, calibration or (), prompt)
    for line in export.folding():
        say(line)
    for backend, difference in export.differences.items():
        limit = LIMITS[precision.value]
        say(f"on {backend}, it differs from the checkpoint by {difference:.2g} (limit {limit})")
    _say_written(output, precision)


@app.command()
@one_line_errors
def trt(
    model: Annotated[Path, typer.Argument(help="A checkpoint, an ONNX file, or 'bundled'.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: the model's, with .trt]")
    ] = None,
    precision: Precision = Precision.fp16,
    calibration: Calibration = None,
    prompt: Prompt = None,
    min_side: Annotated[int, typer.Option(min=1, max=4096, help="Smaller runs are padded.")] = 32,
    max_side: Annotated[int, typer.Option(min=512, max=8192, help="Larger are tiled.")] = 1536,
    usual: Annotated[
        tuple[int, int], typer.Option(metavar="WIDTH HEIGHT", help="The size to tune for.")
    ] = (1280, 720),
    batch: Annotated[int, typer.Option(min=1, max=64, help="The largest batch.")] = 4,
    timing_cache: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read and extend it, to build sooner.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Build a TensorRT engine and, where there is a GPU, check it against its source."""
    _check_calibration(calibration, precision)
    if min_side > max_side:
        raise typer.BadParameter("--min-side is above --max-side")

    from rpt_export.building import Sizes
    from rpt_export.engine import export_engine

    output = output or model.parent / f"{model.stem}.trt"
    sizes = Sizes(min_side, max_side, *usual, batch)
    difference = export_engine(
        model, output, precision.value, sizes, calibration or (), prompt, timing_cache, device, say
    )
    if difference is None:
        say("there is no GPU here, so the engine was NOT run or checked against its source")
    else:
        say(f"on the GPU, it differs from its source by {difference:.2g}")
    _say_written(output, precision)


@app.command("import")
@one_line_errors
def wrap(
    model: Annotated[Path, typer.Argument(help="A DB-style ONNX file, such as PP-OCR's.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: NAME-rpt.onnx, in this folder]")
    ] = None,
    mean: Annotated[Channels, typer.Option(help="Of pixels from 0 to 1.")] = (0.5, 0.5, 0.5),
    std: Annotated[Channels, typer.Option(help="They are divided by this.")] = (0.5, 0.5, 0.5),
    bgr: Annotated[bool, typer.Option("--bgr/--rgb", help="The network's channel order.")] = True,
    logits: Annotated[bool, typer.Option("--logits", help="Its map lacks the sigmoid.")] = False,
    threshold: Annotated[float, typer.Option(help="Of the map.")] = 0.3,
    min_score: Annotated[float, typer.Option(help="Of a region.")] = 0.75,
    unclip_ratio: Annotated[float, typer.Option(help="How far a region grows.")] = 1.5,
    min_short_side: Annotated[int, typer.Option(help="Smaller pictures are enlarged.")] = 736,
    pixels: Annotated[int, typer.Option(help="Larger pictures are reduced.")] = 3_000_000,
    stride: Annotated[int, typer.Option(help="The network's sides are multiples of it.")] = 32,
) -> None:
    """Wrap another project's detector to run here. The defaults suit PP-OCR."""
    from rpt_export.importing import Expects, import_onnx
    from rpt_runtime.settings import Settings

    try:
        expects = Expects(mean, std, bgr, logits)
        settings = Settings(
            stride=stride,
            pixels=pixels,
            min_short_side=min_short_side,
            threshold=threshold,
            min_score=min_score,
            unclip_ratio=unclip_ratio,
            straight_fill=0,
        )
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    output = output or Path(f"{model.stem}-rpt.onnx")
    import_onnx(model, output, expects, settings)
    _say_written(output, Precision.fp32)
