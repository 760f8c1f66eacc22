"""Getting batches to the device as fast as it learns from them."""

from __future__ import annotations

import gc
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from itertools import count

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from rpt.data.batches import Batches
from rpt.processes import one_thread, worker_context
from rpt.training.team import Team

Batch = dict[str, Tensor]
MAX_WORKERS = 16
AHEAD = 2  # batches for each worker


class Ring(Dataset[int]):
    """Shared memory that worker processes draw batches into, over and over.

    A `DataLoader` alone maps new memory for each batch and copies it twice, which a fast GPU
    has to wait for.
    """

    def __init__(self, batches: Batches, workers: int) -> None:
        self.batches, self.workers, self.size = batches, workers, AHEAD * workers + 2
        self.tensors = {
            name: value.new_empty((self.size, *value.shape)).share_memory_()
            for name, value in batches[0].items()
        }

    def _slot(self, step: int) -> Batch:
        return {name: each[step % self.size] for name, each in self.tensors.items()}

    def __getitem__(self, step: int) -> int:
        slot = self._slot(step)
        for place, crop in enumerate(self.batches.crops(step)):
            for name, values in crop.items():
                slot[name].numpy()[place] = values
        return step

    def start(self, step: int) -> Iterator[Batch]:
        """Each batch stays whole until the second one after it is asked for."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=count(step),
            num_workers=self.workers,
            prefetch_factor=AHEAD,
            worker_init_fn=one_thread,
            multiprocessing_context=worker_context(),
        )
        return map(self._slot, iter(loader))


def feed(batches: Batches, step: int, team: Team) -> Generator[Batch]:
    """The batches from `step` on, on the team's device."""
    if team.device.type != "cuda":  # workers would only take cores from the network
        yield from map(batches.__getitem__, count(step))
        return
    workers = min(max((os.cpu_count() or 1) // team.size - 1, 1), MAX_WORKERS)
    ring, cuda = Ring(batches, workers), torch.cuda.cudart()
    with ExitStack() as held:
        gc.freeze()  # a collection would visit millions of labels, and copy them into each worker
        held.callback(gc.unfreeze)
        drawn = ring.start(step)
        for each in ring.tensors.values():
            torch.cuda.check_error(cuda.cudaHostRegister(each.data_ptr(), each.nbytes, 0))
            held.callback(cuda.cudaHostUnregister, each.data_ptr())
        stream = torch.cuda.current_stream(team.device)
        held.callback(stream.synchronize)
        copied = stream.record_event()
        for batch in drawn:
            moved = {name: x.to(team.device, non_blocking=True) for name, x in batch.items()}
            before, copied = copied, stream.record_event()
            yield moved
            before.synchronize()
