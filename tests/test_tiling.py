import cv2
import numpy as np
import pytest

from rpt_runtime import tiling
from rpt_runtime.settings import Settings


class Blur:
    """A network that sees 60 pixels each way, so a tile that is off shows in its maps."""

    name, settings = "blur", Settings()

    def __init__(self):
        self.shapes = set()

    def __call__(self, batch):
        self.shapes.add(batch.shape[1:3])
        red = batch[0, ..., 0].astype(np.float32)
        wide = cv2.blur(red, (121, 121), borderType=cv2.BORDER_CONSTANT) + red
        return {"probability": wide[None, None, ::2, ::2], "other": wide[None, None, ::4, ::4]}


@pytest.mark.parametrize("seed", range(25))
def test_tiles_give_the_maps_of_one_run(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    shape = rng.permutation([rng.integers(1, 900), rng.integers(600, 2000)])
    pixels = rng.integers(0, 256, (*shape, 3), np.uint8)
    whole = tiling.run_tiled(Blur(), pixels)

    monkeypatch.setattr(tiling, "TILE_PIXELS", limit := int(rng.integers(120_000, 300_000)))
    tiled = tiling.run_tiled(network := Blur(), pixels)
    ((height, width),) = network.shapes
    assert height * width <= limit and height % 32 == width % 32 == 0
    for name in whole:
        np.testing.assert_allclose(tiled[name], whole[name], atol=0.01)


@pytest.mark.parametrize("seed", range(15))
def test_runs_stay_within_the_sides_that_the_network_takes(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (*rng.choice([1, 70, 513, 900, 2100], 2), 3), np.uint8)
    network, (low, high) = Blur(), (int(rng.integers(1, 400)), int(rng.integers(512, 1100)))
    network.settings = Settings(min_side=low, max_side=high)
    fitted, whole = (tiling.run_tiled(each, pixels)["other"] for each in (network, Blur()))
    assert all(low <= side <= high for shape in network.shapes for side in shape)
    assert fitted.shape == whole.shape
    np.testing.assert_allclose(fitted[:-16, :-16], whole[:-16, :-16], atol=0.01)


def test_reducing_averages_and_does_not_skip():
    stripes = np.zeros((400, 400, 3), np.uint8)
    stripes[:, ::8] = 240
    assert (tiling.resize(stripes, 50, 50) == 30).all()
