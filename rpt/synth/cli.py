"""The ``rpt-synth`` command."""

from pathlib import Path
from typing import Annotated

import typer

from rpt_runtime.console import command_app, one_line_errors, say

app = command_app()


@app.command()
@one_line_errors
def synth(
    out: Annotated[Path, typer.Argument(help="Folder to write images/ and gt/ into.")],
    count: Annotated[int, typer.Option(min=1, help="Number of pictures.")],
    seed: Annotated[int, typer.Option(help="The same seed gives the same pictures.")] = 0,
    fonts: Annotated[
        list[Path] | None,
        typer.Option(help="Folder of fonts to use instead of the system's. Repeatable."),
    ] = None,
    words: Annotated[
        Path | None, typer.Option(help="UTF-8 word list to use instead of the system's.")
    ] = None,
    backgrounds: Annotated[
        list[Path] | None,
        typer.Option(help="Labelled set whose training photos give backgrounds. Repeatable."),
    ] = None,
    draw: Annotated[
        bool, typer.Option("--draw", help="Also draw the labels, into drawn/.")
    ] = False,
) -> None:
    """Generate training pictures with a label for every word."""
    from tqdm import tqdm

    from rpt.synth.generate import check_free
    from rpt.synth.resources import Resources
    from rpt.synth.workers import write_series

    check_free(out, seed, count, draw)
    resources = Resources.load(fonts or (), words, backgrounds or ())
    for _ in tqdm(write_series(resources, seed, count, out, draw), total=count, disable=None):
        pass
    say(f"wrote {count} pictures to {out}")
