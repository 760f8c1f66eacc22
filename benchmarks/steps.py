"""The trainer's steps, and how much of each it waits for its batch."""

import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from rpt.config import PRESETS
from rpt.data.datasets import Sample
from rpt.training import trainer
from rpt.training.budget import Budget
from rpt.training.feed import Batch, feed
from rpt.training.team import join
from timing import Table

WARM_UP, STEPS = 5, 20


def training(samples: list[Sample], scratch: Path) -> Table:
    """A run of `edge` with its default settings. Its weights are thrown away."""
    asked, given = [], []

    def timed(*arguments: Any) -> Generator[Batch]:
        with closing(feed(*arguments)) as batches:
            while True:
                asked.append(time.perf_counter())
                batch = next(batches)
                given.append(time.perf_counter())
                yield batch

    sets: dict[str, tuple[list[Sample], list[Sample]]] = {"set": (samples, [])}
    budget, out = Budget(steps=WARM_UP + STEPS + 1), scratch / "run"
    out.mkdir()
    with join("auto") as team, patch.object(trainer, "feed", timed):
        trainer.Run(PRESETS["edge"], sets, out, budget, None, team).finish()
    whole, waits = np.diff(asked)[WARM_UP:], np.subtract(given, asked)[WARM_UP:-1]
    row = {"Median ms": 1000 * np.median(whole), "Data %": 100 * waits.sum() / whole.sum()}
    return {f"edge on {team.device}": row}
