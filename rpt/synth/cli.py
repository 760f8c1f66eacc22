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
    import cv2
    from tqdm import trange

    from rpt.synth.generate import check_free, make_picture, write_picture
    from rpt.synth.resources import Resources

    cv2.setNumThreads(1)  # the windows are too small for threads to pay
    check_free(out, seed, count, draw)
    resources = Resources.load(fonts or (), words, backgrounds or ())
    for index in trange(count, unit="picture", disable=None):
        write_picture(make_picture(resources, seed, index), out, draw)
    say(f"wrote {count} pictures to {out}")
