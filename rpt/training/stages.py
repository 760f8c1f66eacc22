"""One call of ``rpt-train``: its sets, its folder, and its one or two runs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import torch

from rpt.config import Config
from rpt.data.batches import Batches
from rpt.data.datasets import Sample, read_dataset, split
from rpt.training.budget import Budget
from rpt.training.preview import draw_batches
from rpt.training.team import Team, join
from rpt.training.trainer import Run
from rpt_runtime.console import say
from rpt_runtime.errors import InputError
from rpt_runtime.files import alone

VALIDATION_PICTURES = 120  # of each set, at most


def train(
    config: Config,
    data: Sequence[Path],
    out: Path,
    minutes: float | None = None,
    epochs: int | None = None,
    init: Path | None = None,
    pretrain: Path | None = None,
    device: str = "auto",
) -> None:
    """Train on `data`, after a first run on `pretrain`. The two runs halve the `minutes`."""
    with join(device) as team:
        # Read first, so that a fault in them shows before days of pre-training.
        sets = {str(folder): _parts(folder, team) for folder in data}
        busy = InputError(out, "another process is training in this folder")
        with alone(out / ".lock", busy) if team.leads else nullcontext():
            if pretrain:
                minutes = minutes and minutes / 2
                first = replace(_from(init, config), data=replace(config.data, shares=()))
                budget, folder = Budget(minutes, config.train.pretrain_steps), out / "pretrain"
                if team.leads:
                    folder.mkdir(exist_ok=True)
                Run(
                    first, {str(pretrain): _parts(pretrain, team)}, folder, budget, init, team
                ).finish()
                init = folder / "last.pth"
            budget = Budget(minutes, epochs=epochs or config.train.epochs)
            Run(_from(init, config), sets, out, budget, init, team).finish()


def preview(config: Config, data: Sequence[Path], out: Path) -> None:
    """Say what the sets hold, and draw the first batches."""
    sets = [_parts(folder, Team(torch.device("cpu")))[0] for folder in data]
    uncached = replace(config, data=replace(config.data, cache_gb=0))
    draw_batches(Batches(sets, uncached), out / "preview")
    say(f"drew the first batches in {out / 'preview'}: words' cores in green, don't-care in red")


def _unsaid(line: str) -> None:
    """Only the leader reports."""


def _from(init: Path | None, config: Config) -> Config:
    if init is None:
        return config
    return replace(config, train=replace(config.train, rate=config.train.init_rate))


def _parts(folder: Path, team: Team) -> tuple[list[Sample], list[Sample]]:
    training, validation = split(read_dataset(folder, "train", say if team.leads else _unsaid))
    if not training:  # a set of a few pictures may fall wholly on one side
        training, validation = validation, []
    if team.leads:
        labels = [word for sample in training for word in sample.words]
        words = sum(not word.ignored for word in labels)
        say(f"{folder}: {len(training)} pictures with {words} words, {len(validation)} held out")
        if words < len(labels):
            say(f"{len(labels) - words} more labels are don't-care")
    stride = max(len(validation) / VALIDATION_PICTURES, 1)
    return training, [validation[int(i * stride)] for i in range(round(len(validation) / stride))]
