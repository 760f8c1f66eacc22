"""The ``rpt-train`` command."""

from pathlib import Path
from typing import Annotated

import typer

from rpt_runtime.console import DeviceOption, command_app, one_line_errors

app = command_app()
MODEL_HELP = (
    "edge, rpt, rpt-paper, dptnet-tiny, dptnet-normal, db-r18, db-r50, "
    "or a TOML file that changes the settings of one."
)


@app.command()
@one_line_errors
def main(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    data: Annotated[
        list[Path], typer.Option(metavar="SET...", help="Labelled sets: folders, or label files.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the run is kept.")],
    # An option takes one value, so the further folders of "--data A B" arrive here.
    more_data: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.001, help="Fit the whole schedule into this time.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Crops for each picture.  [default: the model's]")
    ] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="CKPT", help="Start from a checkpoint, or 'bundled'.")
    ] = None,
    pretrain: Annotated[
        Path | None, typer.Option(metavar="DIR", help="First train on this set, such as SynthText.")
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Only check the sets, and draw some batches.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """Train a text detector. After a stop, the same command resumes."""
    if minutes and epochs:
        raise typer.BadParameter("give --minutes or --epochs, not both")
    if more_data and len(data) > 1:
        raise typer.BadParameter("give one --data for all folders, or one for each")

    from rpt.config import read_config
    from rpt.training import stages

    folders = data + (more_data or [])
    if preview:
        stages.preview(read_config(model), folders, out)
    else:
        stages.train(read_config(model), folders, out, minutes, epochs, init, pretrain, device)
