import sys
from functools import partial
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from gpus import REAL_GPU
from torch.utils.data import DataLoader

from rpt.config import read_config
from rpt.data.batches import Batches
from rpt.data.datasets import read_dataset
from rpt.training.feed import Ring, feed
from rpt.training.team import Team


@pytest.fixture
def batches(labelled, tiny):
    return Batches([read_dataset(labelled)], read_config(str(tiny)))


def same(batch, expected):
    return batch.keys() == expected.keys() and all(
        torch.equal(batch[name].cpu(), expected[name]) for name in expected
    )


def test_a_batch_in_the_ring_stays_whole_while_the_next_is_used(batches):
    ring, before = Ring(batches, workers=2), None
    for step, batch in enumerate(islice(ring.start(5), 3 * ring.size), 5):
        assert same(batch, batches[step])
        assert before is None or same(before, batches[step - 1])
        before = batch


def test_workers_start_after_opencv_has_used_its_threads(batches, monkeypatch):
    monkeypatch.setattr("rpt.training.feed.DataLoader", partial(DataLoader, timeout=30))
    cv2.setNumThreads(4)
    cv2.resize(np.zeros((2000, 2000, 3), np.uint8), (3000, 3000))
    assert same(next(Ring(batches, workers=1).start(0)), batches[0])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_workers_are_not_sent_copies_of_the_pictures(batches, monkeypatch):
    monkeypatch.setattr(Batches, "__reduce__", lambda self: pytest.fail("pickled"))
    assert same(next(Ring(batches, workers=1).start(0)), batches[0])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=REAL_GPU)])
def test_every_device_is_fed_the_same_batches(batches, device):
    fed = list(islice(feed(batches, 3, Team(torch.device(device))), 40))
    assert {batch["pixels"].device.type for batch in fed} == {device}
    assert all(same(batch, batches[step]) for step, batch in enumerate(fed, 3))
