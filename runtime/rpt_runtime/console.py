"""What all the commands share: how they start, and how they fail."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Annotated, ParamSpec

import typer

from rpt_runtime.errors import RptError
from rpt_runtime.settings import DEVICES

P = ParamSpec("P")


class Level(Enum):
    WORD = "word"
    LINE = "line"


def _checked_device(name: str) -> str:
    if not re.fullmatch(DEVICES, name):
        raise typer.BadParameter("give auto, cpu, cuda or cuda:N")
    return name


DeviceOption = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda[:N]", callback=_checked_device, help="Where to run.")
]
EngineOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A model in place of the bundled one.")
]
LevelOption = Annotated[Level, typer.Option(help="What one detection is.")]
MinScoreOption = Annotated[
    float | None,
    typer.Option(min=0, max=1, metavar="X", help="Replaces the model's own lowest score."),
]


def command_app(kind: type[typer.Typer] = typer.Typer) -> typer.Typer:
    return kind(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def say(message: str) -> None:
    """Messages go to standard error, which leaves standard output to the results."""
    print(message, file=sys.stderr)


def one_line_errors(command: Callable[P, None]) -> Callable[P, None]:
    """End with one line and status 1 on an error that the user can act on."""

    @functools.wraps(command)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            return command(*args, **kwargs)
        except BrokenPipeError:
            raise  # typer ends quietly on this one
        except RptError as error:
            say(f"error: {error}")
        except OSError as error:
            name = f"{error.filename}: " if error.filename else ""
            say(f"error: {name}{(error.strerror or str(error)).lower()}")
        except ModuleNotFoundError as error:
            say(f"error: {error.name} is missing; in the checkout, run: pip install '.[train]'")
        raise typer.Exit(1)

    return guarded
