"""Sets as their authors publish them, and as labelling tools save them."""

import json
from pathlib import Path

import numpy as np
import pytest
from drawn import corners
from PIL import Image
from scipy.io import savemat

from rpt.data.datasets import read_dataset
from rpt_runtime import InputError
from rpt_runtime.pictures import read_picture

QUAD = corners(10, 20, 50, 30).astype(int)
CURVE = np.array([(10 + 5 * x, 20) for x in range(7)] + [(40 - 5 * x, 30) for x in range(7)])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def photo(name, orientation=1):
    """QUAD is white in its stored pixels."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image, exif = Image.new("RGB", (96, 64)), Image.Exif()
    image.paste("white", (10, 20, 50, 30))
    exif[274] = orientation
    image.save(name, exif=exif, quality=95)


def commas(points):
    return ",".join(map(str, np.ravel(points)))


def only(path=".", part="train"):
    notes = []
    (sample,) = read_dataset(Path(path), part, notes.append)
    return sample.picture.name, [(w.polygon.tolist(), w.text) for w in sample.words], notes


def test_icdar_2015_gives_one_part_and_names_the_other():
    photo("ch4_training_images/img_1.jpg")
    write("ch4_training_localization_transcription_gt/gt_img_1.txt", f"{commas(QUAD)},learn")
    photo("ch4_test_images/img_1.jpg")
    write("Challenge4_Test_Task1_GT/gt_img_1.txt", f"{commas(QUAD)},score")
    _, words, (found, skipped) = only()
    assert words == [(QUAD.tolist(), "learn")] and only(part="test")[1][0][1] == "score"
    assert "ICDAR 2015" in found and "ch4_test_images" in skipped


def test_a_test_part_alone_is_not_trained_on():
    photo("test/a.jpg")
    write("test/a.gt", "0 0 10 20 40 10 0")
    assert only(part="test")[1] == [(QUAD.tolist(), "")]
    with pytest.raises(InputError, match="no pictures with labels to train on"):
        only()


def total_text_matrix():
    cells = np.empty((2, 6), object)
    for i, text in enumerate(["it's", "#"]):
        cells[i] = ["x:", QUAD[None, :, 0], "y:", QUAD[None, :, 1], text, "h"]
    Path("groundtruth_text/Groundtruth/Polygon/Train").mkdir(parents=True)
    savemat("groundtruth_text/Groundtruth/Polygon/Train/poly_gt_img1.mat", {"polygt": cells})


def total_text_lines():
    entry = "x: [[ 10  50\n 50 10]], y: [[20 20 30 30]], ornt: [u'h'], transcriptions: [u{!r}]\n"
    write("txt_format/Train/poly_gt_img1.txt", entry.format("it's") + entry.format("#"))


@pytest.mark.parametrize("labels", [total_text_matrix, total_text_lines])
def test_total_text(labels):
    photo("totaltext/Images/Train/img1.JPG")
    labels()
    assert only()[1] == [(QUAD.tolist(), "it's"), (QUAD.tolist(), "###")]


def test_ctw1500_in_its_three_formats():
    photo("train_images/0001.jpg")
    box = f"<box><label>A &amp; B</label><segs>{commas(CURVE)}</segs><pts x='1' y='2'/></box>"
    write("ctw1500_train_labels/0001.xml", f"<Annotations><image>{box}</image></Annotations>")
    assert only()[1] == [(CURVE.tolist(), "A & B")]
    photo("test_images/1001.jpg")
    write("gt_ctw1500/0001001.txt", f"{commas(CURVE)},####a,1,b\n{commas(CURVE)},#######")
    assert only(part="test")[1] == [(CURVE.tolist(), "a,1,b"), (CURVE.tolist(), "###")]
    photo("old/train/text_image/0001.jpg")
    write("old/train/text_label_curve/0001.txt", f"10,20,40,30,{commas(CURVE - (10, 20))}")
    assert only("old")[1] == [(CURVE.tolist(), "")]
    write("old/train/text_label_curve/0001.txt", f"9,30,9,25,{commas(CURVE)}")  # 16 plain points
    assert len(only("old")[1][0][0]) == 16


def coco(width=96, height=64, **annotation):
    image = {"id": 7, "file_name": "a.jpg", "width": width, "height": height}
    return {"images": [image], "annotations": [{"image_id": 7, **annotation}]}


@pytest.mark.parametrize(
    ("format", "orientation"), [*(("msra", n) for n in range(1, 9)), ("coco", 6)]
)
def test_labels_of_stored_pixels_follow_the_exif_rotation(format, orientation):
    photo("train/a.jpg", orientation)
    if format == "msra":
        write("train/a.gt", "0 0 10 20 40 10 0")
    else:
        write("annotations/instances_train.json", coco(bbox=[10, 20, 40, 10]))
    ((polygon, _),) = only()[1]
    y, x = np.nonzero(read_picture("train/a.jpg")[..., 0] > 128)
    box = [*np.min(polygon, 0), *np.max(polygon, 0)]
    assert box == [x.min(), y.min(), x.max() + 1, y.max() + 1]


def test_a_coco_crowd_is_dont_care_and_other_parts_are_skipped():
    photo("images/a.jpg")
    write("train.json", coco(bbox=[10, 20, 40, 10], iscrowd=1, segmentation={"counts": []}))
    write("val.json", coco(segmentation=[CURVE.ravel().tolist()], text="x"))
    assert only()[1] == [(QUAD.tolist(), "###")] and "val.json" in only()[2][-1]
    assert only(part="test")[1] == [(CURVE.tolist(), "x")]


def test_labelme_rectangles_and_pictures_that_nobody_labelled():
    photo("photos/a.jpg")
    photo("photos/b.jpg")
    shape = {"label": "x", "points": [[50, 30], [10, 20]], "shape_type": "rectangle"}
    write("json/a.json", {"shapes": [shape], "imagePath": "..\\photos\\a.jpg"})
    _, words, notes = only("json")
    assert words == [(QUAD.tolist(), "x")] and "skipped 1 without labels" in notes[0]


def test_ppocrlabel_names_pictures_from_the_folder_above():
    photo("scans/a.jpg")
    shape = {"transcription": "x", "points": QUAD.tolist(), "difficult": True}
    write("scans/Label.txt", f"scans/a.jpg\t{json.dumps([shape])}\r\n")
    write("scans/fileState.txt", "scans/a.jpg\t1\n")
    assert only("scans")[:2] == ("a.jpg", [(QUAD.tolist(), "###")])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.json", '{"images": [\n,', r"l\.json, line 2: not JSON"),
        ("l.json", [1], "not a COCO file"),
        ("l.json", coco(segmentation=[[1, 2, 3]]), "annotation 1: needs"),
        ("l.json", coco(bbox=[1, 2, 3, 4], image_id=8), "annotation 1: needs"),
        ("l.json", coco(48, 32, bbox=[1, 2, 3, 4]), "48 x 32 pixels, but a.jpg is 96 x 64"),
        ("l.json", {"shapes": [{"points": [], "shape_type": "circle"}]}, "shape 1: is a circle"),
        ("l.txt", "a.jpg\t[]\nb.jpg\t[]", "line 2: names the picture b.jpg, which is not there"),
        ("l.txt", "a.jpg\t[]\n./a.jpg\t[]", "line 2: .* a second time"),
        ("l.json", {"shapes": [{"points": [[1, 2], [3, 4]]}]}, "shape 1: .* at least 3 points"),
        ("l.txt", "a.jpg []", "line 1: expected a path, a tab"),
        ("l.txt", 'a.jpg\t[{"transcription": "", "points": [1, 2]}]', "not a list of points"),
        ("a.xml", "<a>\n<b></a>", r"a\.xml, line 2"),
        ("a.xml", "<annotation><object/></annotation>", "not CTW1500's XML"),
        ("a.mat", "x", "not a Total-Text"),
        ("a.txt", "x: [[1 2]], y: [[1]], ornt: [], transcriptions: []", "line 1: expected x:"),
    ],
)
def test_a_fault_is_named(name, content, message):
    photo("a.jpg")
    write(name, content)
    with pytest.raises(InputError, match=message):
        only(name if name.startswith("l.") else ".")
