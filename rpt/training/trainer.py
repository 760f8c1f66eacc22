"""The training loop."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from rpt.checkpoint import Checkpoint, load_checkpoint
from rpt.config import Config
from rpt.data.batches import Batches
from rpt.data.datasets import Sample, read_dataset, split
from rpt.evaluation.scoring import score_detector
from rpt.models.network import Network
from rpt.torch_backend import TorchBackend, choose_device
from rpt.training.budget import Budget, Clock
from rpt.training.losses import edge_losses
from rpt.training.machine import fast_dtype, keep_freed_memory
from rpt.training.optimisers import make_optimisers, rate_at
from rpt_runtime.console import say
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, RptError

SAVE_SECONDS = 30
VALIDATIONS = 8  # in a whole run, at most
VALIDATION_COST = 0.05  # the share of the time that validating may take
VALIDATION_PICTURES = 120  # of each set, at most


def train(
    config: Config,
    data: Sequence[Path],
    out: Path,
    budget: Budget,
    init: Path | None = None,
    device: str = "auto",
) -> None:
    """Train until the budget is spent. If `out` holds a run, go on with that one."""
    start = None
    if init:
        start = load_checkpoint(init)
        if start.config.network != config.network:
            raise InputError(init, "holds a network of another shape than the one to train")
        config = replace(config, train=replace(config.train, rate=config.train.init_rate))
    sets = {str(folder): _parts(folder) for folder in data}
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock", blocking=False):
            _Run(config, sets, out, budget, start, choose_device(device)).finish()
    except Timeout as error:
        raise InputError(out, "another process is training in this folder") from error


def _parts(folder: Path) -> tuple[list[Sample], list[Sample]]:
    training, validation = split(read_dataset(folder))
    if not training:  # a set of a few pictures may fall wholly on one side
        training, validation = validation, []
    words = sum(not word.ignored for sample in training for word in sample.words)
    say(f"{folder}: {len(training)} pictures with {words} words, {len(validation)} held out")
    stride = max(len(validation) / VALIDATION_PICTURES, 1)
    return training, [validation[int(i * stride)] for i in range(round(len(validation) / stride))]


class _Run:
    def __init__(
        self,
        config: Config,
        sets: Mapping[str, tuple[list[Sample], list[Sample]]],
        out: Path,
        budget: Budget,
        start: Checkpoint | None,
        device: torch.device,
    ) -> None:
        self.config, self.out, self.budget, self.device = config, out, budget, device
        self.training = [parts[0] for parts in sets.values()]
        self.sizes = [len(each) for each in self.training]
        self.validation = {
            name: held_out
            for name, (_, held_out) in sets.items()
            if any(not word.ignored for sample in held_out for word in sample.words)
        }
        self.step, self.clock, self.best = 0, Clock(), -1.0

        last = self._last()
        torch.manual_seed(config.train.seed)
        source = last or start
        self.network = source.network if source else Network(config)
        self.network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.dtype = fast_dtype(device)
        self.optimisers = make_optimisers(self.network, config.train)
        if last and last.run:
            self.step, self.clock.seconds, self.best = (
                last.run[key] for key in ("step", "seconds", "best")
            )
            for optimiser, state in zip(self.optimisers, last.run["optimisers"], strict=True):
                optimiser.load_state_dict(state)
            say(f"resuming at step {self.step}, {min(self.progress, 1):.0%} of the way")

    def _last(self) -> Checkpoint | None:
        path = self.out / "last.pth"
        if not path.exists():
            if (self.out / "best.pth").exists():
                raise InputError(self.out, "has a best.pth but no last.pth; choose another --out")
            return None
        last = load_checkpoint(path)
        # The cache is about the machine, and a run may move to another one.
        data = replace(last.config.data, cache_gb=self.config.data.cache_gb)
        same = replace(last.config, data=data) == self.config
        if not (same and last.run and last.run["sizes"] == self.sizes):
            raise InputError(
                path, "is from other settings or data; choose another --out, and --init from it"
            )
        return last

    @property
    def progress(self) -> float:
        epochs = self.step * self.config.data.batch / sum(self.sizes)
        return self.budget.progress(self.clock.seconds, epochs)

    def finish(self) -> None:
        if self.progress < 1:
            batches = Batches(self.training, self.config)
            with self.clock.running():
                try:
                    self._loop(batches)
                except KeyboardInterrupt:
                    say("stopped; the same command resumes from the last save")
                    raise
        say(f"done after {self.step} steps; the model is {self.out / 'best.pth'}")

    def _loop(self, batches: Batches) -> None:
        keep_freed_memory()
        on_gpu = self.device.type == "cuda"
        torch.backends.cudnn.benchmark = on_gpu
        loader = DataLoader(
            batches,
            batch_size=None,
            sampler=count(self.step),
            # On a CPU, workers would only take cores from the network.
            num_workers=min(os.cpu_count() or 1, 16) if on_gpu else 0,
            pin_memory=on_gpu,
        )
        say(f"training on {self.device} in {str(self.dtype).removeprefix('torch.')}")
        totals: Counter[str] = Counter()
        saved_step, saved_at = self.step, self.clock.seconds
        next_validation, rested_at = self.progress + 1 / VALIDATIONS, 0.0
        layout = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        with tqdm(total=1, initial=self.progress, bar_format=layout, disable=None) as bar:
            for batch in loader:
                totals.update(self._learn(batch))
                self.clock.tick()
                progress, seconds = self.progress, self.clock.seconds
                bar.update(min(progress, 1) - bar.n)
                validate = progress >= 1 or (progress >= next_validation and seconds >= rested_at)
                if not validate and seconds - saved_at < SAVE_SECONDS:
                    continue
                steps = self.step - saved_step
                record: dict[str, Any] = {
                    "step": self.step,
                    "seconds": round(seconds, 1),
                    "rate": rate_at(progress, self.config.train),
                    "crops_a_second": steps * self.config.data.batch / (seconds - saved_at),
                    "losses": {name: float(total) / steps for name, total in totals.items()},
                }
                bar.set_postfix(loss=f"{sum(record['losses'].values()):.3f}")
                if validate:
                    record["validation"] = self._validate()
                    self.clock.tick()
                    next_validation = progress + 1 / VALIDATIONS
                    rested_at = seconds + (self.clock.seconds - seconds) / VALIDATION_COST
                self._save(record)
                if progress >= 1:
                    return
                totals.clear()
                saved_step, saved_at = self.step, self.clock.seconds

    def _learn(self, batch: Mapping[str, Tensor]) -> dict[str, Any]:
        batch = {name: value.to(self.device, non_blocking=True) for name, value in batch.items()}
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            maps = self.network.raw(batch["pixels"])
        losses = edge_losses(maps, batch)
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5.0, foreach=True)
        rate = rate_at(self.progress, self.config.train)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        return {name: loss.detach() for name, loss in losses.items()}

    def _validate(self) -> dict[str, Any]:
        self.network.eval()
        detector = Detector(TorchBackend(self.network, self.config.detect))
        counts = {name: score_detector(detector, each) for name, each in self.validation.items()}
        self.network.train()
        for name, each in counts.items():
            scores = ", ".join(f"{k} F {v['f']:.1f}" for k, v in each.measures().items())
            tqdm.write(f"step {self.step}, {name}: {scores}", sys.stderr)
        return {name: each.record() for name, each in counts.items()}

    def _save(self, record: dict[str, Any]) -> None:
        if not all(value.isfinite().all() for value in self.network.state_dict().values()):
            raise RptError(f"training diverged by step {self.step}; lower the rate")
        last, best = self.out / "last.pth", self.out / "best.pth"
        if not last.exists():  # so that a kill never leaves a best.pth without its run
            self._checkpoint().save(last)
        if "validation" in record:
            # With nothing held out all scores tie, and the latest weights win.
            score = mean([each["iou"]["f"] for each in record["validation"].values()] or [0.0])
            if score >= self.best:
                self.best = score
                Checkpoint(self.config, self.network).save(best)
        self._checkpoint().save(last)
        with (self.out / "metrics.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps(record) + "\n")

    def _checkpoint(self) -> Checkpoint:
        run = {
            "step": self.step,
            "seconds": self.clock.seconds,
            "best": self.best,
            "sizes": self.sizes,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        return Checkpoint(self.config, self.network, run)
