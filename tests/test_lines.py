"""Reading order, lines and crops, on outlines whose right answers are known."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
import shapely
from drawn import corners, page

from rpt_runtime import Detections
from rpt_runtime.reading_order import reading_order
from rpt_runtime.ribbons import ribbon

SIDE = 3000


def found(polygons, side=SIDE):
    polygons = [np.asarray(each, np.float32) for each in polygons]
    return Detections(polygons, np.ones(len(polygons), np.float32), side, side)


def row(rng, left, right, top, height=20):
    """Words that fill a justified row."""
    cuts = np.linspace(left, right + 0.3 * height, round((right - left) / height / 3) + 1)
    cuts[1:-1] += rng.uniform(-0.7, 0.7, len(cuts) - 2) * height
    return [corners(a, top, b - 0.3 * height, top + height) for a, b in pairwise(cuts)]


def article(rng, gutter, offset=0):
    """The rows of a title, two columns and a footnote, in reading order."""
    middle = 1500
    columns = [(1000, middle - gutter / 2, 0), (middle + gutter / 2, 2000, offset)]
    body = [row(rng, a, b, 1100 + shift + 24 * i) for a, b, shift in columns for i in range(12)]
    return [row(rng, 1100, 1900, 1000, 40), *body, row(rng, 1000, 2000, 1450)]


def turned(quads, degrees):
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1)
    return cv2.transform(np.array(quads, np.float32), matrix)


def arc(start, stop, radius=400, height=40, centre=1500):
    angles = np.radians(np.linspace(start, stop, 15))
    rays = np.column_stack([np.sin(angles), -np.cos(angles)])
    return centre + np.vstack([rays * (radius + height / 2), rays[::-1] * (radius - height / 2)])


@pytest.mark.parametrize("seed", range(20))
def test_two_columns_are_read_one_after_the_other_and_never_joined(seed):
    rng = np.random.default_rng(seed)
    # The narrower gutters are less than the gap that a line may have.
    rows = article(rng, rng.uniform(17, 60), rng.choice([0, 11]))
    degrees = rng.uniform(-25, 25)
    quads = turned([word for each in rows for word in each], degrees)
    shuffle = rng.permutation(len(quads))
    assert shuffle[reading_order(quads[shuffle])].tolist() == list(range(len(quads)))
    expected = turned([corners(*each[0][0], *each[-1][2]) for each in rows], degrees)
    np.testing.assert_allclose(found(quads[shuffle]).lines.polygons, expected, atol=0.1)


def test_a_table_is_read_across_and_its_cells_stay_apart():
    rng = np.random.default_rng(0)
    cells = [
        row(rng, a, b, 30 * i) for i in range(8) for a, b in ((0, 400), (500, 570), (640, 700))
    ]
    quads = np.array([word for cell in cells for word in cell])
    assert reading_order(quads) == list(range(len(quads)))
    assert len(found(quads).lines) == len(cells)


def test_words_on_two_arcs_become_two_curved_lines():
    spans = [(-80, -45), (-42, -5), (-2, 30), (33, 80)]
    lines = found([arc(*span, radius) for span in spans for radius in (400, 345)]).lines
    for polygon, radius in zip(lines.polygons, (400, 345), strict=True):
        ours, truth = shapely.Polygon(polygon), shapely.Polygon(arc(-80, 80, radius))
        assert (ours & truth).area > 0.7 * (ours | truth).area


def test_upright_words_join_downwards_and_unlike_heights_stay_apart():
    upright = [corners(100, 100, 120, 200), corners(100, 210, 120, 300)]
    np.testing.assert_allclose(found(upright).lines.boxes, [[100, 100, 120, 300]])
    assert len(found([corners(0, 0, 200, 60), corners(205, 20, 260, 40)]).lines) == 2
    assert len(found([]).lines) == 0


@pytest.mark.parametrize("seed", range(20))
def test_any_lines_are_valid_polygons_in_the_picture_that_keep_their_words(seed):
    rng, side = np.random.default_rng(seed), 300
    words = []
    for _ in range(60):
        box = (
            rng.uniform(0, side, 2),
            (rng.uniform(8, 60), rng.uniform(10, 20)),
            rng.normal(0, 25),
        )
        inside = shapely.Polygon(cv2.boxPoints(box)) & shapely.box(0, 0, side, side)
        words.append(np.array(shapely.orient_polygons(inside).exterior.coords[:-1]))
    lines = found(words, side).lines
    shapes = [shapely.Polygon(each) for each in lines.polygons]
    assert len(lines) < len(words)
    assert all(shape.is_valid and shape.exterior.is_ccw for shape in shapes)
    assert lines.boxes.min() >= 0 and lines.boxes.max() <= side
    assert all(shapely.union_all(shapes).intersects(shapely.Polygon(word)) for word in words)


@pytest.mark.parametrize(("start", "stop"), [(-20, 20), (-100, 100), (10, 70), (150, 210)])
def test_a_ribbon_follows_a_curved_word_from_its_left(start, stop):
    edges = ribbon(np.roll(arc(start, stop, 200), 5, axis=0).astype(np.float32))
    radii = np.hypot(*(edges - 1500).T)
    top, bottom = (180, 220) if start == 150 else (220, 180)  # a lower arc reads from inside
    np.testing.assert_allclose(radii, [[top], [bottom]] * np.ones_like(radii), atol=7)
    assert edges[0, 0, 0] < edges[-1, 0, 0]


def likeness(crop, word):
    word = cv2.resize(word, crop.shape[1::-1], interpolation=cv2.INTER_AREA)
    blurred = (cv2.GaussianBlur(each, (0, 0), len(crop) / 12).ravel() for each in (crop, word))
    return np.corrcoef(*blurred)[0, 1]


@pytest.fixture(scope="module")
def word():
    """It fills the middle 300 x 40 pixels; the rest is a crop's margin."""
    pixels = np.full((48, 308, 3), 255, np.uint8)
    return cv2.putText(pixels, "Harbour Bridge 24", (8, 35), 0, 1.05, (200, 0, 0), 2)


@pytest.mark.parametrize("degrees", [0, 35, -50])
def test_a_slanted_word_is_cut_out_upright(word, degrees):
    matrix = cv2.getRotationMatrix2D((154, 24), degrees, 1)
    matrix[:, 2] += (100, 220)
    picture = cv2.warpAffine(word, matrix, (500, 500), borderValue=(255,) * 3)
    quad = found(cv2.transform(corners(4, 4, 304, 44)[None], matrix), 500)
    (crop,) = quad.crops(picture)
    assert crop.shape == word.shape and likeness(crop, word) > 0.97
    (small,) = quad.crops(cv2.resize(picture, (250, 250)), height=12)
    assert small.shape == (12, 77, 3) and likeness(small, word) > 0.9


def test_a_curved_word_is_straightened(word):
    y, x = np.mgrid[:500, :500].astype(np.float32) - 249.5
    places = 153.5 + 150 * np.arctan2(x, -y), 23.5 + 150 - np.hypot(x, y)
    picture = cv2.remap(word, *places, cv2.INTER_LINEAR, borderValue=(255,) * 3)
    outline = found([arc(-57.3, 57.3, 150, 40, 250)], 500)
    assert likeness(outline.crops(picture)[0], word) > 0.8
    assert likeness(outline.as_quads().crops(picture)[0], word) < 0.5


def test_a_line_longer_than_opencv_remaps_is_cut_out():
    strip = Detections([corners(0, 0, 40_000, 10)], np.ones(1, np.float32), 40_000, 10)
    (crop,) = strip.crops(np.full((10, 40_000, 3), 7, np.uint8))
    assert crop.shape == (12, 40_002, 3) and (crop == 7).all()


def test_the_detectors_lines_are_a_pages_rows(detector):
    pixels, words = page(600, 300, 22)
    rows = {round(float(word.polygon[:, 1].mean()) / 44 - 0.5) for word in words}
    assert len(detector(pixels).lines) == len(rows)
