import os

import pytest
from drawn import write_set

from rpt_runtime import Detector

# The tests run in a process for each core, and PyTorch's threads would fight over them.
os.environ["OMP_NUM_THREADS"] = "1"

TINY = """
model = "edge"
[network]
widths = [16, 24, 32, 32]
depths = [0, 1, 0, 0]
neck_widths = [16, 16, 16]
[data]
crop = 96
batch = 8
min_scale = 0.8
max_scale = 1.25
[train]
rate = 0.01
"""


def pytest_collection_modifyitems(items):
    """One file takes half of all the time, so it must not start late."""
    items.sort(key=lambda item: item.path.name != "test_models.py")


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("data") / "pages", 40)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A configuration that learns drawn pages in seconds."""
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY)
    return path
