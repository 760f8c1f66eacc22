import math
import zipfile

import numpy as np
import pytest
from drawn import write_set

from rpt.data.datasets import read_dataset, split
from rpt.data.labels import read_labels
from rpt_runtime import InputError

QUAD = "1,2,30,2,30,12,1,12"
HEXAGON = "1,2,15,1,30,2,30,12,15,11,1,12"


def read(folder, text, name="gt_a.txt"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(folder)["a"]


@pytest.mark.parametrize("text", ["6,000", "1,234,567", "42", "a,b", "67,JLN MEWAH", "", "東京"])
def test_a_quads_text_may_hold_commas_and_numbers(tmp_path, text):
    first, second = read(tmp_path, f"{QUAD},word\n{QUAD},{text}\n")
    np.testing.assert_array_equal(second.polygon, [[1, 2], [30, 2], [30, 12], [1, 12]])
    assert (first.text, second.text) == ("word", text)


@pytest.mark.parametrize("text", ["6,000", "42", "a,b", "###"])
def test_a_polygons_text_may_hold_commas_and_numbers(tmp_path, text):
    words = read(tmp_path, f"{HEXAGON},word\n{HEXAGON},{text}\n{QUAD},{text}\n5,5,###")
    assert [len(word.polygon) for word in words] == [6, 6, 4, 1]
    assert words[1].text == words[2].text == text
    assert words[1].ignored == (text == "###")


def test_a_text_may_begin_with_a_million_digits(tmp_path):
    text = "1" * 10**6 + "x"
    assert read(tmp_path, f"{QUAD},{text}")[0].text == text


def test_detections_have_no_text_but_may_have_a_score(tmp_path):
    words = read(tmp_path, f"{HEXAGON}\n{QUAD},0.9\n{QUAD.replace(',', ', ')}", "res_a.txt")
    assert [len(word.polygon) for word in words] == [6, 4, 4]


@pytest.mark.parametrize("seed", range(20))
def test_files_read_back_however_they_were_saved(tmp_path, seed):
    rng = np.random.default_rng(seed)
    polygons = [rng.uniform(-50, 5000, (rng.integers(3, 15), 2)).round(2) for _ in range(8)]
    texts = ["word", *rng.choice(["###", "7", "x, y", "é\u2028é", "nan", "1e"], 7)]
    end, comma = rng.choice(["\n", "\r\n", "\r", " \n\n"]), rng.choice([",", ", "])
    rows = [comma.join([*map(str, p.ravel()), t]) for p, t in zip(polygons, texts, strict=True)]
    words = read(tmp_path, end.join(rows).encode(rng.choice(["utf-8", "utf-8-sig"])))
    assert [word.text for word in words] == texts
    for word, polygon in zip(words, polygons, strict=True):
        np.testing.assert_allclose(word.polygon, polygon, rtol=1e-6)


def test_turned_boxes(tmp_path):
    upright, turned = read(tmp_path, f"0 0 10 20 40 10 0\n1 1 10 20 40 10 {math.pi / 2}", "a.gt")
    np.testing.assert_allclose(upright.polygon, [[10, 20], [50, 20], [50, 30], [10, 30]])
    np.testing.assert_allclose(turned.polygon, [[35, 5], [35, 45], [25, 45], [25, 5]])
    assert (upright.ignored, turned.ignored) == (False, True)


@pytest.mark.parametrize(
    "row",
    [
        "x1,y1,x2,y2,x3,y3,x4,y4,text",
        QUAD.replace(",", ";") + ";word",
        QUAD.replace(",", " ") + " word",
        "1,2,30,2,30,12,1,word",
        "1,2,30,2,3O,12,1,12,word",
        "1,2,30,2,30,12,,12,word",
        "1,2,30,2,30,12,1,1e9,word",
        "1,2,30,12,word",
    ],
)
@pytest.mark.parametrize("others", [QUAD, HEXAGON])
def test_a_bad_line_is_named(tmp_path, row, others):
    with pytest.raises(InputError, match=r"gt_a\.txt, line 3: "):
        read(tmp_path, f"{others},fine\n\n{row}\n")


def test_a_mistyped_point_of_a_long_polygon_is_not_taken_for_text(tmp_path):
    with pytest.raises(InputError, match="line 2"):
        read(tmp_path, f"{HEXAGON},fine\n{HEXAGON.replace(',11,', ',l1,')},word")


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_other_encodings_are_named(tmp_path, encoding):
    with pytest.raises(InputError, match=r"gt_a\.txt: not UTF-8"):
        read(tmp_path, f"{QUAD},café".encode(encoding))


def test_a_zip_may_have_folders_and_a_macs_leftovers(tmp_path):
    with zipfile.ZipFile(tmp_path / "gt.zip", "w") as archive:
        archive.writestr("gt/poly_gt_a.txt", f"{QUAD},word")
        archive.writestr("__MACOSX/gt/._poly_gt_a.txt", b"\xff\x00")
    assert {k: len(v) for k, v in read_labels(tmp_path / "gt.zip").items()} == {"a": 1}


@pytest.mark.parametrize(
    ("remove", "message"),
    [("gt/gt_p1.txt", r"p1\.png: has no label file"), ("images/p1.png", "no picture for .* p1")],
)
def test_pictures_and_labels_must_pair_up(tmp_path, remove, message):
    (write_set(tmp_path, 3) / remove).unlink()
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)


def test_a_picture_stays_on_its_side_when_the_set_grows(labelled):
    samples = read_dataset(labelled)
    training, validation = ({s.picture for s in part} for part in split(samples))
    assert validation and not training & validation and len(training | validation) == 40
    fewer = {s.picture for s in samples[::2]}
    assert {s.picture for s in split(samples[::2])[1]} == validation & fewer
