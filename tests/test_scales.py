import numpy as np
import pytest
from drawn import iou_f, page

from rpt_runtime import Detector, detector, looks, scales
from rpt_runtime.settings import Settings


@pytest.mark.parametrize(
    ("width", "height", "size", "largest"),
    [(400, 300, 12, 2), (400, 300, 26, 1), (800, 600, 12, 1)],
)
def test_small_words_get_a_closer_look_only_where_it_is_cheap(
    monkeypatch, width, height, size, largest
):
    def look(*arguments):
        taken.append(arguments[-1])
        return looks.look(*arguments)

    taken = []
    monkeypatch.setattr(detector, "look", look)
    pixels, words = page(width, height, size)
    assert iou_f(words, Detector()(pixels)) > 95
    assert max(taken) == largest


def boxes(*rows):
    """Words from (x, y, width, height), each with the unclip distance that suits its height."""
    corners = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
    polygons = [np.float32(row[:2]) + corners * np.float32(row[2:]) for row in rows]
    distances = np.float32([0.3 * row[3] for row in rows])
    return looks.Words(polygons, np.ones(len(rows), np.float32), distances)


def searched(first, wide, fine_rows=0):
    """Search a square megapixel that shows these words. Return the scales and what is kept."""
    fine_print = np.zeros((250, 250), np.float32)
    fine_print[:fine_rows, :30] = 1

    def look(window, scale):
        taken.append(scale)
        return looks.Look(window, scale, wide if scale < 1 else first, {"fine_print": fine_print})

    taken = []
    words = scales.search(look, 1000, 1000, Settings())
    return taken, sorted(words.boxes.tolist())


@pytest.mark.parametrize(("fine_rows", "closer"), [(0, []), (1, [1.5]), (3, [2])])
def test_a_page_is_enlarged_less_if_most_of_it_was_read(fine_rows, closer):
    words = boxes(*((500, 20 * row, 50, 12) for row in range(10)))
    assert searched(words, boxes(), fine_rows)[0] == [1, *closer, 1 / 3]


@pytest.mark.parametrize(
    ("first", "wide", "kept"),
    [
        ([(0, 0, 90, 100), (200, 0, 90, 100)], [(0, 0, 400, 120)], "wide"),  # huge, in pieces
        ([(0, 0, 90, 60), (200, 0, 90, 60)], [(0, 0, 290, 60)], "first"),  # two words, merged
        ([(0, 0, 400, 60)], [(0, 0, 90, 60)], "first"),  # a piece
        ([], [(0, 0, 290, 60)], "wide"),  # large, and missed at first
        ([], [(0, 0, 290, 30)], "first"),  # too small to trust from afar
    ],
)
def test_what_the_wide_look_adds(first, wide, kept):
    found = {"first": boxes(*first), "wide": boxes(*wide)}
    assert searched(**found)[1] == found[kept].boxes.tolist()
