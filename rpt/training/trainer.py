"""The training loop."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from rpt.architectures import EdgeConfig
from rpt.checkpoint import Checkpoint, load_checkpoint
from rpt.config import Config
from rpt.data.batches import Batches
from rpt.data.datasets import Sample
from rpt.evaluation.scoring import score_detector
from rpt.models.network import Network
from rpt.torch_backend import TorchBackend
from rpt.training.budget import Budget, Clock
from rpt.training.feed import Batch, feed
from rpt.training.losses import db_losses, edge_losses
from rpt.training.machine import fast_dtype, keep_freed_memory
from rpt.training.metrics import log_metrics
from rpt.training.optimisers import make_optimisers, rate_at
from rpt.training.team import Team
from rpt_runtime.console import say
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, RptError

SAVE_SECONDS = 30
VALIDATIONS = 8  # in a whole run, at most
VALIDATION_COST = 0.05  # the share of the time that validating may take


class Run:
    """Trains until the budget is spent. If `out` holds a run, it goes on with that one."""

    def __init__(
        self,
        config: Config,
        sets: Mapping[str, tuple[list[Sample], list[Sample]]],
        out: Path,
        budget: Budget,
        init: Path | None,
        team: Team,
    ) -> None:
        self.config, self.out, self.budget = config, out, budget
        self.team, self.device = team, team.device
        self.training = [parts[0] for parts in sets.values()]
        self.sizes = [len(each) for each in self.training]
        self.validation = {
            name: held_out
            for name, (_, held_out) in sets.items()
            if any(not word.ignored for sample in held_out for word in sample.words)
        }
        self.step, self.clock, self.best = 0, Clock(), -1.0

        torch.manual_seed(config.train.seed)
        # Other machines may not see the leader's files.
        weights, run = team.agree(self._start(init) if team.leads else (None, None))
        self.network = Network(config)
        if weights:
            self.network.load_own_weights(weights)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.shared = team.together(self.network)
        self.dtype = fast_dtype(self.device)
        # float16 lacks the range for small gradients, so they are scaled up.
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.optimisers = make_optimisers(self.network, config.train)
        if run:
            self.step, self.clock.seconds, self.best = run["step"], run["seconds"], run["best"]
            for optimiser, state in zip(self.optimisers, run["optimisers"], strict=True):
                optimiser.load_state_dict(state)
            self._say(f"resuming at step {self.step}, {min(self.progress, 1):.0%} of the way")

    def _say(self, message: str) -> None:
        if self.team.leads:
            say(message)

    def _start(self, init: Path | None) -> tuple[dict[str, Tensor] | None, dict[str, Any] | None]:
        """The weights to start from, and the state of the run if it is resumed."""
        if last := self._last():
            return last.network.own_weights(), last.run
        if init is None:
            return None, None
        start = load_checkpoint(init)
        if start.config.network != self.config.network:
            raise InputError(init, "holds a network of another shape than the one to train")
        return start.network.own_weights(), None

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
        return self.budget.progress(self.clock.seconds, self.step, epochs)

    def finish(self) -> None:
        if self.progress < 1:
            batches = Batches(self.training, self.config, self.team.rank, self.team.size)
            with self.clock.running(), closing(feed(batches, self.step, self.team)) as fed:
                try:
                    self._loop(fed)
                except KeyboardInterrupt:
                    self._say("stopped; the same command resumes from the last save")
                    raise
        self._say(f"done after {self.step} steps; the model is {self.out / 'best.pth'}")

    def _loop(self, batches: Iterable[Batch]) -> None:
        keep_freed_memory()
        torch.backends.cudnn.benchmark = True
        self._say(f"training on {self.device} in {str(self.dtype).removeprefix('torch.')}")
        totals: Counter[str] = Counter()
        saved_step, saved_at = self.step, self.clock.seconds
        next_validation, rested_at = self.progress + 1 / VALIDATIONS, 0.0
        layout = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        hidden = None if self.team.leads else True
        with tqdm(total=1, initial=self.progress, bar_format=layout, disable=hidden) as bar:
            for batch in batches:
                totals.update(self._learn(batch))
                self.clock.tick()
                self.clock.seconds = seconds = self.team.agree(self.clock.seconds)
                progress = self.progress
                if not self.team.leads:
                    if progress >= 1:
                        return
                    continue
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

    def _learn(self, batch: Batch) -> dict[str, Any]:
        with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
            maps = self.shared(batch["pixels"])
        if isinstance(self.config.network, EdgeConfig):
            losses = edge_losses(maps, batch)
        else:
            losses = db_losses(maps, batch, self.config.train.binary_loss)
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        size = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5.0, foreach=True)
        # One optimiser's overflow reaches the other's gradients through the clipping.
        overflowed = self.scaler.is_enabled() and not size.isfinite()
        rate = self.team.agree(rate_at(self.progress, self.config.train))  # clocks differ
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
            if not overflowed:
                optimiser.step()
            optimiser.zero_grad()
        self.scaler.update()
        self.step += 1
        return {name: loss.detach() for name, loss in losses.items()}

    def _validate(self) -> dict[str, Any]:
        self.network.eval()
        detector = Detector(TorchBackend(self.network, self.config.detect))
        torch.backends.cudnn.benchmark = False  # it would time every kernel for each new size
        counts = {name: score_detector(detector, each) for name, each in self.validation.items()}
        torch.backends.cudnn.benchmark = True
        self.network.train()
        for name, each in counts.items():
            scores = ", ".join(f"{k} F {v['f']:.1f}" for k, v in each.measures().items())
            tqdm.write(f"step {self.step}, {name}: {scores}", sys.stderr)
        return {name: each.record() for name, each in counts.items()}

    def _save(self, record: dict[str, Any]) -> None:
        if not self.network.is_finite():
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
        log_metrics(self.out, record)

    def _checkpoint(self) -> Checkpoint:
        run = {
            "step": self.step,
            "seconds": self.clock.seconds,
            "best": self.best,
            "sizes": self.sizes,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        return Checkpoint(self.config, self.network, run)
