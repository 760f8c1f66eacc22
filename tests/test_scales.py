import pytest
from drawn import iou_f, page

from rpt_runtime import Detector, detector, looks


@pytest.mark.parametrize(
    ("width", "height", "size", "largest"),
    [(400, 300, 12, 2), (400, 300, 26, 1), (800, 600, 12, 1)],
)
def test_small_words_get_a_closer_look_only_where_it_is_cheap(
    monkeypatch, width, height, size, largest
):
    def look(*arguments):
        scales.append(arguments[-1])
        return looks.look(*arguments)

    scales = []
    monkeypatch.setattr(detector, "look", look)
    pixels, words = page(width, height, size)
    assert iou_f(words, Detector()(pixels)) > 95
    assert max(scales) == largest
