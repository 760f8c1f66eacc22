"""Targets, warps and the post-processor must agree with each other to within a pixel."""

import cv2
import numpy as np
import pytest
import shapely
from drawn import corners, page
from PIL import Image

from rpt.config import Config, DataConfig
from rpt.data.augment import cut, random_warp
from rpt.data.batches import Batches
from rpt.data.datasets import Sample, read_dataset
from rpt.data.targets import draw_targets, shrink_words
from rpt.data.words import Word
from rpt_runtime import _postproc

IDENTITY = np.eye(2, 3, dtype=np.float32)


def targets_of(*words):
    return draw_targets(shrink_words(words, 0.5), IDENTITY, 256)


@pytest.mark.parametrize("seed", range(30))
def test_perfect_maps_give_the_label_back(seed):
    rng = np.random.default_rng(seed)
    height = rng.uniform(10, 40)
    width = min(height * rng.uniform(1, 20), 200)
    label = cv2.boxPoints((rng.uniform(120, 136, 2), (width, height), rng.uniform(-90, 90)))
    targets = targets_of(Word(label))
    points, *_ = _postproc.extract(
        (targets["region"] / 255).astype(np.float32),
        np.log(np.where(targets["distance"] > 0, targets["distance"], np.float32("nan"))),
        **{"scale_x": 2, "scale_y": 2, "width": 256, "height": 256, "threshold": 0.5},
        **{"min_score": 0, "min_size": 0, "unclip_ratio": 0, "straight_fill": 0},
    )
    assert shapely.hausdorff_distance(shapely.Polygon(points), shapely.Polygon(label)) < 1.6


def test_dont_care_and_tiny_words_are_masked_and_tiny_ones_are_fine_print():
    targets = targets_of(
        Word(corners(8, 8, 108, 40), "###"),
        Word(corners(8, 100, 48, 104)),
        Word(corners(8, 200, 108, 232)),
        Word(corners(5, 5, 9, 9)[:2]),
    )
    for y, region, mask, fine_print, fine_mask in [
        (24, 0, 0, 0, 0),
        (102, 0, 0, 1, 1),
        (216, 255, 1, 0, 1),
        (160, 0, 1, 0, 1),
    ]:
        assert (targets["region"][y // 2, 15], targets["mask"][y // 2, 15]) == (region, mask)
        assert targets["fine_print"][y // 4, 7] == fine_print
        assert targets["fine_mask"][y // 4, 7] == fine_mask


@pytest.mark.parametrize("seed", range(30))
def test_pixels_and_labels_move_together(seed):
    rng = np.random.default_rng(seed)
    pixels = np.zeros((2000, 2000, 3), np.uint8)
    pixels[990:1010, 980:1020] = 255
    regions = shrink_words([Word(corners(980, 990, 1020, 1010))], 0.5)
    warp = random_warp(rng, pixels.shape, regions, DataConfig(min_scale=0.35))
    warp[:, 2] = rng.uniform(150, 170, 2) - warp[:, :2] @ (1000, 1000)
    moments = cv2.moments(cut(rng, pixels, warp, 320)[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    # Sampling a hard edge moves it a little; a wrong convention would move it by 0.25 or 0.5.
    np.testing.assert_allclose(centre, warp @ (1000, 1000, 1), atol=0.2)


def test_a_small_picture_often_lies_in_the_corner_and_is_never_cut():
    regions = shrink_words([Word(corners(0, 0, 90, 30))], 0.5)
    warps = [
        random_warp(np.random.default_rng(seed), (30, 90, 3), regions, DataConfig(max_scale=1))
        for seed in range(200)
    ]
    placed = np.array([corners(0, 0, 90, 30) @ warp[:, :2].T + warp[:, 2] for warp in warps])
    placed = placed[np.ptp(placed, axis=1).max(axis=1) < 280]
    assert placed.min() > -0.01 and placed.max() < 320.01
    assert (placed.min(axis=1) < 0.01).all(axis=1).mean() == pytest.approx(0.5, abs=0.1)


def test_a_batch_depends_on_its_step_and_not_on_the_cache(labelled):
    cached, uncached = (
        Batches([read_dataset(labelled)], Config(data=DataConfig(crop=64, batch=4, cache_gb=gb)))
        for gb in (1.0, 0.0)
    )
    assert all(value.equal(uncached[7][name]) for name, value in cached[7].items())
    assert not cached[7]["pixels"].equal(cached[8]["pixels"])


@pytest.mark.parametrize(("font_size", "width"), [(200, 1000), (14, 2000)])
def test_a_large_picture_is_reduced_unless_its_words_are_small(tmp_path, font_size, width):
    pixels, words = page(2000, 2000, font_size, leading=6)
    Image.fromarray(pixels).save(tmp_path / "page.bmp")
    (picture,) = Batches([[Sample(tmp_path / "page.bmp", words)]], Config()).prepared.values()
    assert picture.pixels.shape == (width, width, 3)
    np.testing.assert_allclose(picture.regions.boxes[0], words[0].polygon * width / 2000)


def test_short_words_weigh_more():
    lengths = (20, 40, 60, 200)
    words = [Word(corners(8, 8 + 60 * i, 8 + n, 28 + 60 * i)) for i, n in enumerate(lengths)]
    weight = targets_of(*words)["weight"]
    np.testing.assert_allclose(weight[4::15, 4], [3, 1.5, 1, 1], rtol=1e-5)
    assert weight[4, 20] == 1


@pytest.mark.parametrize("text", ["1", "I.", ":"])
def test_a_narrow_character_is_taught_as_print_of_its_height(text):
    targets = targets_of(Word(corners(14.2, 8, 18.8, 21), text))
    assert targets["region"][7].max() > 127
    assert not targets["fine_print"].any()
    assert targets["weight"].max() == 4


@pytest.mark.parametrize("text", ["turned", ""])
def test_a_turned_word_is_as_high_as_its_short_side(text):
    regions = shrink_words([Word(corners(14, 8, 20, 40), text)], 0.4)
    assert regions.heights.tolist() == [6]
