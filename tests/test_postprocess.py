"""The compiled post-processor, held to the Python reference and to known geometry."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
import pytest
import shapely
from shapely import affinity
from shapely.geometry.base import BaseGeometry

from rpt import reference_postprocess
from rpt_runtime import _postproc

both_shapes = pytest.mark.parametrize("quads", [False, True], ids=["polygons", "quads"])
NEVER_STRAIGHT = 2.0


class Found(NamedTuple):
    polygons: list[shapely.Polygon]
    scores: np.ndarray
    distances: np.ndarray


def settings_for(probability: np.ndarray, **changes: Any) -> dict[str, Any]:
    settings = {"scale_x": 1.0, "scale_y": 1.0, "threshold": 0.5, "min_score": 0.0}
    settings |= {"min_size": 0.0, "unclip_ratio": 1.5, "quads": False, **changes}
    for size, scale, pixels in zip(
        ("height", "width"), ("scale_y", "scale_x"), probability.shape, strict=True
    ):
        if size not in settings:
            settings[size] = max(1, round(pixels * settings[scale]))
    return settings


def extract(
    probability: np.ndarray, distance: float | np.ndarray | None = None, **changes: Any
) -> Found:
    """Run the post-processor, and check what it promises of every result.

    `distance` is a map of log distances, or one plain distance for all regions.
    """
    if isinstance(distance, int | float):
        distance = np.full(probability.shape, np.log(distance), np.float32)
    settings = {"straight_fill": 0.9, **settings_for(probability, **changes)}
    if quads := settings.pop("quads"):
        settings["straight_fill"] = 0
    points, offsets, scores, distances = _postproc.extract(probability, distance, **settings)
    if quads:
        outlines = [points[start:end] for start, end in pairwise(offsets)]
        corners = _postproc.quads(outlines, width=settings["width"], height=settings["height"])
        assert corners.shape == (len(scores), 4, 2)
        points, offsets = corners.reshape(-1, 2), 4 * np.arange(len(offsets))

    assert points.dtype == scores.dtype == distances.dtype == np.float32
    assert offsets.dtype == np.int64
    assert points.shape == (offsets[-1], 2)
    assert len(scores) == len(distances) == len(offsets) - 1
    assert ((scores >= 0) & (scores <= 1)).all()
    assert np.isfinite(distances).all()
    assert ((points >= 0) & (points <= [settings["width"], settings["height"]])).all()
    rounded = points.astype(np.float64).round(2)
    np.testing.assert_array_equal(rounded.astype(np.float32), points)
    for version in (points, rounded):
        polygons = [shapely.Polygon(version[start:end]) for start, end in pairwise(offsets)]
        assert shapely.is_valid(polygons).all()
        # Shapely's y axis points up, so its anticlockwise is clockwise on screen.
        assert shapely.is_ccw(shapely.get_exterior_ring(polygons)).all()
    return Found(polygons, scores, distances)


def coverage(shape: BaseGeometry, rows: int = 64, columns: int = 64) -> np.ndarray:
    """Return the share of each pixel that the shape covers, as the training labels do."""
    y, x = np.mgrid[:rows, :columns]
    pixels = shapely.box(x, y, x + 1, y + 1)
    touched = shapely.intersects(shape, pixels)
    result = np.zeros((rows, columns), np.float32)
    result[touched] = shapely.area(shapely.intersection(shape, pixels[touched]))
    return result


def rectangle(x: float, y: float, width: float, height: float, angle: float = 0) -> shapely.Polygon:
    """Return a rectangle about (x, y), clockwise from its top left, turned by degrees."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2] + [x, y]
    return affinity.rotate(shapely.Polygon(corners), angle)


def arc(radius: float, thickness: float, start: float, sweep: float) -> BaseGeometry:
    """Return a curved word about the centre of a 64 x 64 map. Angles are in degrees."""
    angles = np.radians(np.linspace(start, start + sweep, 60))
    line = shapely.LineString(32 + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    return line.buffer(thickness / 2, cap_style="flat")


def corners(polygon: BaseGeometry) -> np.ndarray:
    return shapely.get_coordinates(polygon)[:-1]


def iou(a: BaseGeometry, b: BaseGeometry) -> float:
    return (a & b).area / (a | b).area


def scene(rng: np.random.Generator) -> np.ndarray:
    """Return a 256 x 384 map with hard-edged words, straight and curved, well apart."""
    probability = np.zeros((256, 384), np.float32)
    for y, x in np.mgrid[64:256:128, 64:384:128].reshape(2, -1).T:
        word: BaseGeometry
        if rng.random() < 0.5:
            word = rectangle(x, y, rng.uniform(40, 80), rng.uniform(8, 20), rng.uniform(-90, 90))
        else:
            word = arc(rng.uniform(28, 36), rng.uniform(8, 12), rng.uniform(0, 360), 120)
            word = affinity.translate(word, x - 32, y - 32)
        cv2.fillPoly(probability, [corners(word).round().astype(np.int32)], (1.0,))
    return probability * rng.uniform(0.6, 1, probability.shape).astype(np.float32)


def noise(rng: np.random.Generator) -> np.ndarray:
    """Return a small map of speckle, blobs or mazes."""
    speckle = rng.standard_normal(rng.integers(1, 48, 2), np.float32)
    values = cv2.GaussianBlur(speckle, (0, 0), rng.choice([0.1, 0.8, 2]))
    values = values / (values.std() + 1e-6) + rng.uniform(-1, 0.5)
    return np.clip(0.5 + values * rng.choice([0.01, 0.3, 100]), 0, 1).astype(np.float32)


@both_shapes
@pytest.mark.parametrize("predicted", [False, True], ids=["ratio", "predicted"])
@pytest.mark.parametrize("seed", range(5))
def test_matches_the_reference(seed: int, predicted: bool, quads: bool) -> None:
    rng = np.random.default_rng(seed)
    probability = np.pad(scene(rng), 32)  # Borders have their own test.
    log_distance = rng.uniform(1, 2.5, (160, 224)).astype(np.float32) if predicted else None
    settings = settings_for(probability, scale_x=2.0, scale_y=1.5, threshold=0.4, quads=quads)

    expected = reference_postprocess.extract(probability, log_distance, **settings)
    found = extract(probability, log_distance, straight_fill=NEVER_STRAIGHT, **settings)

    assert len(found.polygons) == len(expected) == 6
    for points, score, distance in expected:
        overlaps = [iou(shapely.Polygon(points), polygon) for polygon in found.polygons]
        match = np.argmax(overlaps)
        assert overlaps[match] > 0.9
        assert found.scores[match] == pytest.approx(score, abs=1e-5)
        assert found.distances[match] == pytest.approx(distance, rel=1e-5 if predicted else 0.08)


@both_shapes
@pytest.mark.parametrize("seed", range(8))
def test_noise_gives_one_valid_polygon_for_each_component(seed: int, quads: bool) -> None:
    rng = np.random.default_rng(seed)
    for distance in (None, 0.01, 0.5, 1.3, 6.0):
        probability = noise(rng)
        scale_x, scale_y = rng.integers(1, 5, 2)
        found = extract(probability, distance, scale_x=scale_x, scale_y=scale_y, quads=quads)

        count, labels = cv2.connectedComponents((probability > 0.5).view(np.uint8))
        means = [probability[labels == label].mean() for label in range(1, count)]
        np.testing.assert_allclose(np.sort(found.scores), np.sort(means), atol=1e-5)


@both_shapes
@pytest.mark.parametrize("seed", range(10))
def test_small_print_is_recovered_to_a_fraction_of_a_pixel(seed: int, quads: bool) -> None:
    rng = np.random.default_rng(seed)
    x, y, width, height, distance = rng.uniform([14, 7, 8, 1.5, 0.5], [15, 8, 20, 3, 2])
    probability = coverage(rectangle(x, y, width, height), 16, 32)

    (polygon,) = extract(probability, distance, quads=quads).polygons

    expected = rectangle(x, y, width + 2 * distance, height + 2 * distance)
    np.testing.assert_allclose(corners(polygon), corners(expected), atol=0.2)


@pytest.mark.parametrize(
    ("width", "height", "angle", "first_corner"),
    [
        (36, 6, 0, 0),
        (36, 6, 20, 0),
        (36, 6, 55, 0),
        (36, 6, -55, 0),
        (36, 6, 70, 3),  # Too steep to read along, so the short side is the top.
        (36, 6, -70, 1),
        (20, 18, 30, 0),
        (20, 18, 55, 3),  # Not elongated, so the flatter side is the top.
    ],
)
@both_shapes
def test_a_rectangle_starts_at_its_top_left(
    width: int, height: int, angle: int, first_corner: int, quads: bool
) -> None:
    probability = coverage(rectangle(32, 32, width, height, angle))
    (polygon,) = extract(probability, 3, quads=quads).polygons
    expected = corners(rectangle(32, 32, width + 6, height + 6, angle))
    np.testing.assert_allclose(corners(polygon), np.roll(expected, -first_corner, 0), atol=0.4)


@pytest.mark.parametrize(("start", "end_angle"), [(230, 230), (50, 130)], ids=["arch", "bowl"])
def test_a_curved_word_starts_at_its_top_left(start: int, end_angle: int) -> None:
    (polygon,) = extract(coverage(arc(24, 6, start, 80)), 2).polygons
    end = np.array([np.cos(np.radians(end_angle)), np.sin(np.radians(end_angle))])
    top_left = min((32 + radius * end for radius in (21, 27)), key=lambda point: point[1])
    assert np.linalg.norm(corners(polygon)[0] - top_left) < 3.5


def test_curved_words_keep_their_shape_and_area_in_few_points() -> None:
    rng = np.random.default_rng(0)
    ratios = []
    for _ in range(20):
        word = arc(*rng.uniform([15, 3, 0, 90], [22, 6, 360, 200]))
        distance = rng.uniform(1.5, 5)
        (polygon,) = extract(coverage(word), distance).polygons
        assert 8 <= len(corners(polygon)) <= 30
        assert iou(polygon, word.buffer(distance)) > 0.92
        ratios.append(polygon.area / word.buffer(distance).area)
    # Marching squares bevels the four corners of so small a word, which costs about 1%.
    assert np.mean(ratios) == pytest.approx(1, abs=0.025)


@pytest.mark.parametrize(
    ("shape", "distance"),
    [
        pytest.param(arc(18, 4, 30, 300), 2, id="open C"),
        pytest.param(arc(18, 4, 10, 340), 5, id="C that closes"),
        pytest.param(shapely.Point(32, 32).buffer(18).boundary.buffer(2), 3, id="ring"),
        pytest.param(arc(20, 1.3, 0, 180), 3, id="curved sliver"),
        pytest.param(rectangle(32, 32, 50, 1.2, 45), 3, id="diagonal sliver"),
        pytest.param(arc(18, 5, 0, 200), 0.1, id="tiny distance"),
        pytest.param(arc(29, 4, 100, 250), 4, id="C against three borders"),
    ],
)
def test_awkward_shapes_give_their_outer_boundary(shape: shapely.Polygon, distance: float) -> None:
    (polygon,) = extract(coverage(shape), distance, straight_fill=NEVER_STRAIGHT).polygons
    outer_boundary = shapely.get_exterior_ring(shape.buffer(distance))
    expected = shapely.Polygon(outer_boundary) & shapely.box(0, 0, 64, 64)
    assert iou(polygon, expected) > 0.9


def test_an_island_in_a_ring_is_a_region_of_its_own() -> None:
    centre = shapely.Point(32, 32)
    ring, island = extract(coverage(centre.buffer(20).boundary.buffer(2) | centre.buffer(4)), 1)[0]
    assert ring.contains(island)


def test_straightness_is_measured_on_the_grown_shape() -> None:
    comb = np.zeros((20, 60), np.float32)
    comb[10, 10:50] = comb[9, 10:50:3] = 1  # Fills two thirds of its rectangle.

    (straight,) = extract(comb, 3).polygons
    (traced,) = extract(comb, 3, straight_fill=NEVER_STRAIGHT).polygons

    assert straight.equals(shapely.box(7.2, 6.2, 52.8, 13.8))
    assert len(corners(traced)) > 4


@both_shapes
@pytest.mark.parametrize("seed", range(12))
def test_words_across_the_border_are_clipped(seed: int, quads: bool) -> None:
    rng = np.random.default_rng(seed)
    x, y = [(2, 20), (38, 20), (20, 2), (20, 38), (2, 2), (38, 38)][seed % 6]
    probability = coverage(rectangle(x, y, 30, 6, rng.uniform(-90, 90)), 40, 40)
    # With a margin round the same map, nothing is clipped.
    (whole,) = extract(np.pad(probability, 20), 4, quads=True).polygons
    expected = affinity.translate(whole, -20, -20) & shapely.box(0, 0, 40, 40)

    (polygon,) = extract(probability, 4, straight_fill=0, quads=quads).polygons

    assert iou(polygon, expected) > (0.8 if quads else 0.95)


@both_shapes
def test_padding_is_left_out(quads: bool) -> None:
    probability = np.zeros((32, 32), np.float32)
    probability[4:8, 10:30] = probability[26:30, 4:12] = 1
    found = extract(probability, 1, scale_x=2, scale_y=3, width=41, height=70, quads=quads)
    (polygon,) = found.polygons
    assert polygon.equals(shapely.box(18, 9, 41, 27))
    assert found.distances[0] == pytest.approx(6**0.5)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    ("beyond", "lengths"),
    [
        ([0.3] * 12, [32]),  # a faint end
        ([0.3] * 6 + [0.6] * 6, [32]),  # an end that would be dropped on its own
        ([0.2] * 12, [20]),  # too faint
        ([0.3] * 3, [20]),  # only a soft edge
        ([0.3] * 12 + [0.9] * 10, [20, 10]),  # a faint bridge joins no words
    ],
)
def test_a_word_takes_in_its_faint_end(beyond: list[float], lengths: list[int], turned: bool):
    probability = np.pad(np.tile(np.float32([0.9] * 20 + beyond), (3, 1)), 8)
    found = extract(probability.T if turned else probability, 2, min_score=0.75)
    sides = [max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in shapely.bounds(found.polygons)]
    assert sides == pytest.approx([length + 4 for length in lengths], abs=0.8)
    assert found.scores == pytest.approx([0.9] * len(lengths))
    assert found.distances == pytest.approx([2] * len(lengths))


def test_without_a_predicted_distance_a_faint_end_is_left_out() -> None:
    probability = np.pad(np.tile(np.float32([0.9] * 20 + [0.3] * 20), (3, 1)), 8)
    (polygon,) = extract(probability, None, unclip_ratio=0).polygons
    assert polygon.bounds[2] == pytest.approx(28, abs=0.5)


def test_faint_and_thin_regions_are_dropped() -> None:
    probability = np.zeros((30, 30), np.float32)
    probability[4:8, 5:25] = 0.7
    probability[14, 5:25] = 1
    assert extract(probability, 1, min_score=0.7, min_size=3).scores == pytest.approx([0.7, 1])
    assert extract(probability, 1, min_score=0.71).scores == pytest.approx([1])
    assert extract(probability, 1, min_size=3.1).scores == pytest.approx([0.7])


@pytest.mark.parametrize("factor", [1, 2, 3, 4])
def test_the_distance_is_the_geometric_mean_over_the_region(factor: int) -> None:
    probability = (coverage(arc(18, 5, 0, 150), 60, 60) > 0.5).astype(np.float32)
    log_distance = np.random.default_rng(0).random((60 // factor, 60 // factor), np.float32)
    enlarged = log_distance.repeat(factor, 0).repeat(factor, 1)
    expected = np.exp(enlarged[probability > 0].mean())
    assert extract(probability, log_distance).distances == pytest.approx([expected])


@both_shapes
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (33, 65)])
def test_empty_and_full_maps(shape: tuple[int, int], quads: bool) -> None:
    for background in (0, 0.5, np.nan, -np.inf):
        assert extract(np.full(shape, background, np.float32), quads=quads).polygons == []
    for foreground in (1, np.inf):
        found = extract(np.full(shape, foreground, np.float32), quads=quads)
        assert found.scores.tolist() == [1]
        assert found.polygons[0].equals(shapely.box(0, 0, shape[1], shape[0]))


def test_a_map_without_pixels() -> None:
    assert extract(np.zeros((0, 8), np.float32)).polygons == []


@both_shapes
def test_a_lone_pixel_is_an_upright_square(quads: bool) -> None:
    (polygon,) = extract(np.pad(np.ones((1, 1), np.float32), 4), 1, quads=quads).polygons
    assert polygon.equals(shapely.box(3, 3, 6, 6))


@pytest.mark.parametrize("value", [np.nan, -np.inf, -7])
def test_a_broken_background_counts_as_zero(value: float) -> None:
    probability = scene(np.random.default_rng(0))
    broken = np.where(probability > 0, probability, np.float32(value))
    assert extract(broken).polygons == extract(probability).polygons


@both_shapes
def test_broken_distances(quads: bool) -> None:
    probability = coverage(arc(18, 5, 0, 200))

    def with_log_distance(values: Any) -> shapely.Polygon:
        log_distance = np.full(probability.shape, values, np.float32)
        (polygon,) = extract(probability, log_distance, quads=quads).polygons
        return polygon

    for value in (np.nan, np.inf, -np.inf):
        assert [with_log_distance(value)] == extract(probability, None, quads=quads).polygons
        assert with_log_distance([value, 1] * 32) == with_log_distance(1)
    assert with_log_distance(3e38).equals(shapely.box(0, 0, 64, 64))
    assert iou(with_log_distance(-3e38), with_log_distance(-6)) > 0.99


@both_shapes
def test_six_thousand_words(quads: bool) -> None:
    word = np.zeros((6, 16), np.float32)
    word[2:4, 3:13] = 1
    found = extract(np.tile(word, (150, 40)), 1, quads=quads)
    y, x = np.mgrid[:900:6, :640:16].reshape(2, -1)
    expected = np.stack([x + 2, y + 1, x + 14, y + 5], axis=1)
    np.testing.assert_array_equal(shapely.bounds(found.polygons), expected)


@pytest.mark.parametrize(
    "view", [np.s_[10:200, 20:300], np.s_[::-1], np.s_[:, ::2], np.s_[:, ::-1]]
)
def test_read_only_views(view: Any) -> None:
    probability = scene(np.random.default_rng(0))[view]
    probability.flags.writeable = False
    copy = probability.copy()
    assert extract(probability, probability).polygons == extract(copy, copy).polygons != []


def test_threads_do_not_disturb_each_other() -> None:
    maps = [scene(np.random.default_rng(seed)) for seed in range(4)]
    expected = [extract(probability).polygons for probability in maps]
    with ThreadPoolExecutor(4) as pool:
        assert [found.polygons for found in pool.map(extract, maps * 10)] == expected * 10


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scale_x": 0}, "scale_x"),
        ({"scale_y": np.nan, "height": 8}, "scale_y"),
        ({"width": 0}, "width"),
        ({"height": 2**24 + 1}, "height"),
        ({"threshold": np.nan}, "threshold"),
        ({"unclip_ratio": -1}, "unclip_ratio"),
        ({"min_size": np.nan}, "min_size"),
        ({"distance": np.zeros((4, 8), np.float32)}, "log_distance"),
        ({"distance": np.zeros((16, 16), np.float32)}, "log_distance"),
        ({"distance": np.zeros((0, 0), np.float32)}, "log_distance"),
    ],
)
def test_wrong_arguments_are_named(changes: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        extract(np.ones((8, 8), np.float32), **changes)


def page_of(angles: list[float], blob: BaseGeometry) -> np.ndarray:
    """Return a map with a long word at each angle, and below them the blob, at (32, 32)."""
    words = [coverage(rectangle(32, 32, 50, 4, angle)) for angle in angles]
    return np.vstack([*words, coverage(blob)])


def tilt(polygon: BaseGeometry, from_angle: float) -> float:
    (x0, y0), (x1, y1), _, _ = corners(polygon)
    return abs((np.degrees(np.arctan2(y1 - y0, x1 - x0)) - from_angle + 45) % 90 - 45)


@pytest.mark.parametrize("seed", range(12))
def test_a_round_region_takes_the_direction_of_the_long_words(seed: int) -> None:
    rng = np.random.default_rng(seed)
    angle, own = rng.uniform(-45, 45), rng.uniform(20, 70)
    oval = affinity.scale(shapely.Point(32, 32).buffer(3), 1.25, 1)
    probability = page_of([angle] * 5 + [angle + 90], affinity.rotate(oval, angle + own))

    found = extract(probability, 2, straight_fill=0.8).polygons[-1]

    assert tilt(found, angle) < 1
    assert found.area == pytest.approx((7.5 + 3.6) * (6 + 3.6), rel=0.08)  # less the trim


@pytest.mark.parametrize(
    ("angles", "blob", "distance"),
    [
        ([0] * 6, rectangle(32, 32, 12, 10, 30), 2),
        ([0, 0, 0, 45, 45, 70], rectangle(32, 32, 3, 1, 30).buffer(3), 2),
        ([0] * 6, rectangle(32, 32, 3, 1, 30).buffer(3), None),
    ],
    ids=["it has corners", "the words disagree", "DB's own method"],
)
def test_a_region_keeps_its_own_direction_if(angles, blob, distance) -> None:
    found = extract(page_of(angles, blob), distance, straight_fill=0).polygons[-1]
    assert tilt(found, 30) < 8


@pytest.mark.parametrize("seed", range(10))
def test_ripples_do_not_make_a_word_higher(seed: int) -> None:
    rng = np.random.default_rng(seed)
    middle, height, phase = rng.uniform(30, 34), rng.uniform(2, 5), rng.uniform(0, 6)
    y, x = np.mgrid[:64, :64] + 0.5
    depth = height / 2 + 0.2 * np.sin(x / 2 + phase) - abs(y - middle)
    probability = (0.5 + np.minimum(depth, 25 - abs(x - 32)) / 4).clip(0, 1).astype(np.float32)
    _, top, _, bottom = extract(probability, 1.0).polygons[0].bounds
    assert bottom - top == pytest.approx(height + 2, abs=0.1)


def test_a_box_is_trimmed_by_no_more_than_a_ripple() -> None:
    probability = np.zeros((64, 64), np.float32)
    probability[20:30, 10:50] = probability[30:40, 10:20] = probability[30:40, 40:50] = 1
    bounds = extract(probability, 2.0, quads=True).polygons[0].bounds
    assert bounds == pytest.approx((8.2, 18.2, 51.8, 41.8))
