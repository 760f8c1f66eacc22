"""The bundled model with default settings, on pictures that it has never seen."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from drawn import corners, iou_f, page
from PIL import Image

from rpt.data.words import Word
from rpt_runtime import Detections, Detector, InputError
from rpt_runtime.backends import openvino_cpu
from rpt_runtime.backends.opening import installed_backends
from rpt_runtime.reading_order import reading_order

EXAMPLE = Path(__file__).parents[1] / "docs" / "example.jpg"


def pasted(canvas, x, y, pixels, words):
    canvas[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return [Word(word.polygon + np.float32([x, y])) for word in words]


@pytest.mark.parametrize("backend", installed_backends())
def test_the_example_has_33_words_some_of_them_curved(backend):
    found = Detector(backend=backend)(EXAMPLE)
    assert len(found) == pytest.approx(33, abs=1)
    harbour = [p for p in found.polygons if shapely.Polygon(p).contains(shapely.Point(110, 100))]
    assert len(harbour) == 1 and len(harbour[0]) > 6
    assert not shapely.Polygon(harbour[0]).contains(shapely.Point(150, 150))


@pytest.mark.parametrize(
    ("width", "height", "size"),
    [
        (640, 300, 26),
        (120, 30, 16),
        (400, 200, 8),
        (4000, 40, 18),  # a strip
        (500, 7000, 14),  # a long screenshot, which is tiled
        (2400, 1700, 12),  # small print on a large page
        (1700, 900, 400),
    ],
)
def test_words_of_any_size_in_pictures_of_any_shape(detector, width, height, size):
    pixels, words = page(width, height, size, seed=1, leading=3)
    found = detector(pixels)
    assert words and iou_f(words, found) > 95
    assert (found.width, found.height) == (width, height)
    assert all(shapely.Polygon(polygon).is_valid for polygon in found.polygons)
    assert (found.boxes >= 0).all() and (found.boxes <= [width, height] * 2).all()


def test_one_huge_word_beside_a_little_fine_print(detector):
    canvas = np.full((3000, 4000, 3), 255, np.uint8)
    words = pasted(canvas, 0, 0, *page(4000, 2200, 1000, seed=1))
    words += pasted(canvas, 3000, 2700, *page(700, 120, 16))
    assert iou_f(words, detector(canvas)) > 95


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (300, 400)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_has_an_empty_result(detector, shape, level):
    found = detector(np.full((*shape, 3), level, np.uint8))
    assert (found.polygons, found.scores.shape) == ([], (0,))
    assert (found.quads.shape, found.boxes.shape) == ((0, 4, 2), (0, 4))
    assert found.record()["detections"] == []


def test_a_path_bytes_an_image_and_an_array_give_one_answer(detector, tmp_path):
    pixels, _ = page(2300, 2000, 150)
    Image.fromarray(pixels).save(path := tmp_path / "page.png")
    sources = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), pixels]
    with Image.open(path) as image:
        first, *others = (detector(each).record()["detections"] for each in [*sources, image])
    assert first and all(each == first for each in others)


def test_pages_come_one_by_one_and_are_never_dropped(detector, tmp_path):
    pages = [page(300, 100 * n, 20) for n in (1, 2)]
    first, second = (Image.fromarray(pixels) for pixels, _ in pages)
    first.save(tmp_path / "two.tif", save_all=True, append_images=[second])
    streamed = [(each.index, len(each)) for each in detector.stream(tmp_path / "two.tif")]
    assert streamed == [(0, len(pages[0][1])), (1, len(pages[1][1]))]
    with pytest.raises(InputError, match="stream"):
        detector(tmp_path / "two.tif")


@pytest.mark.parametrize("backend", installed_backends())
def test_eight_threads_give_the_results_of_one(backend):
    detector = Detector(backend=backend)
    pictures = [page(150 + 17 * i, 260 - 5 * i, 14 + i % 9, i)[0] for i in range(24)]
    alone = [detector(pixels).record() for pixels in pictures]
    with ThreadPoolExecutor(8) as pool:
        assert [found.record() for found in pool.map(detector, pictures)] == alone


def test_a_frame_gives_the_same_result_however_often_it_has_come(monkeypatch):
    monkeypatch.setattr(openvino_cpu, "FIXED_AFTER", 100_000)
    detector, (pixels, _) = Detector(), page(180, 170, 16)
    first, *later = (detector(pixels).record() for _ in range(15))
    assert first["detections"] and all(each == first for each in later)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("backend", installed_backends())
def test_memory_is_flat_over_many_sizes(backend):
    script = f"""
import numpy
from rpt_runtime import Detector
detector = Detector(backend={backend!r}, scale=1)
sizes = [(height, 64 * columns) for height in (32, 96, 160, 224) for columns in range(7, 57)]
for i, size in enumerate(reversed(sizes)):
    detector(numpy.zeros((*size, 3), "uint8"))
    if i in (99, 199):
        print(open("/proc/self/statm").read().split()[1])
"""
    halfway, end = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert end < 1.15 * halfway  # 1.5 times if every size keeps its kernels


def test_min_score_and_scale(detector):
    pixels, words = page(320, 160, 24)
    scores = np.sort(detector(pixels).scores)
    assert len(Detector(min_score=(scores[-1] + scores[-2]) / 2)(pixels)) == 1
    assert iou_f(words, Detector(scale=1.7)(pixels)) == 100
    assert len(Detector(scale=0.05)(pixels)) == 0
    with pytest.raises(ValueError, match="scale must be"):
        Detector(scale=0)


@pytest.mark.parametrize("degrees", [0, -6, 9])
def test_words_come_in_reading_order_on_a_skewed_page(detector, degrees):
    pixels, words = page(600, 240, 20)
    turn = cv2.getRotationMatrix2D((300, 120), degrees, 1)
    turn[:, 2] += 60
    found = detector(cv2.warpAffine(pixels, turn, (720, 360), borderValue=(255, 255, 255)))
    expected = [turn @ (*word.polygon.mean(0), 1) for word in words]
    np.testing.assert_allclose(found.quads.mean(1), expected, atol=5)
    assert (found.quads[:, 0, 0] < found.quads[:, 1, 0]).all()
    assert (found.quads[:, 0, 1] < found.quads[:, 3, 1]).all()


@pytest.mark.parametrize("seed", range(10))
def test_reading_order_undoes_any_shuffle(seed):
    rng = np.random.default_rng(seed)
    cells = [(60 * x, 24 * y + rng.uniform(-3, 3)) for y in range(12) for x in range(9)]
    quads = np.array([corners(x, y, x + 50, y + rng.uniform(14, 19)) for x, y in cells])
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-30, 30), 1)[:, :2]
    shuffle = rng.permutation(len(quads))
    assert shuffle[reading_order((quads @ turn)[shuffle])].tolist() == list(range(len(quads)))


def test_detections_slice_convert_and_draw():
    roof = np.array([[10, 20], [50, 10], [90, 20], [90, 40], [10, 40]], np.float32)
    found = Detections([roof, corners(5, 50, 25.55, 60)], np.float32([0.9, 0.8]), 100, 80, "a.jpg")
    np.testing.assert_allclose(found.boxes, [[10, 10, 90, 40], [5, 50, 25.55, 60]])
    np.testing.assert_array_equal(found.quads[0], corners(10, 10, 90, 40))
    for which in (1, -1, slice(1, None), [1], found.scores < 0.85):
        assert json.dumps(found[which].record()["detections"]) == (
            '[{"polygon": [[5.0, 50.0], [25.55, 50.0], [25.55, 60.0], [5.0, 60.0]], "score": 0.8}]'
        )
    assert [len(each) for each in found] == [1, 1]
    blank = np.zeros((160, 200, 3), np.uint8)
    drawn = found.draw(blank)
    assert drawn[80, 100].any() and not drawn[60, 100].any() and not blank.any()
    with pytest.raises(ValueError, match="2 polygons"):
        Detections(found.polygons, found.scores[:1], 100, 80)


def test_ctrl_c_still_works_after_detectors_are_freed_in_any_order():
    program = """
import signal
from rpt_runtime import Detector
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
first, second = Detector(), Detector()
del first, second
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("caught")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "caught\n"
