"""The ``rpt-export`` command."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rpt_runtime.console import command_app, one_line_errors, say

app = command_app()


class Precision(str, Enum):
    fp32 = "fp32"
    fp16 = "fp16"
    int8 = "int8"


@app.callback()
def main() -> None:
    """Turn a checkpoint into a model that runs without PyTorch."""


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
    calibration: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Pictures for int8, not generated ones. Repeatable."),
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For RPT, a word to fold in place of 'text'.")
    ] = None,
) -> None:
    """Write an ONNX file, after checking it against the checkpoint."""
    if calibration and precision != Precision.int8:
        raise typer.BadParameter("--calibration goes with --precision int8")

    from rpt_export.onnx_file import export_onnx
    from rpt_export.parity import LIMITS

    output = output or checkpoint.parent / f"{checkpoint.stem}.onnx"
    export = export_onnx(checkpoint, output, precision.value, calibration or (), prompt)
    if export.folded:
        say(f"folded the {' and the '.join(export.folded)} for the prompt {export.prompt!r}")
        before, after = export.weights_before / 1e6, export.weights_after / 1e6
        say(f"the network had {before:.1f} M weights, and the graph has {after:.1f} M")
    for backend, difference in export.differences.items():
        limit = LIMITS[precision.value]
        say(f"on {backend}, it differs from the checkpoint by {difference:.2g} (limit {limit})")
    say(f"wrote {output}: {precision.value}, {output.stat().st_size / 1e6:.1f} MB")
