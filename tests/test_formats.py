"""Results in other programs' formats, and back into training and evaluation."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from drawn import page
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from rpt.data.datasets import read_dataset
from rpt.evaluation.cli import app as evaluate
from rpt_runtime.cli import app
from rpt_runtime.detector import Detector

OUTPUTS = {"icdar": "gt", "labelme": "images", "coco": "labels.json", "paddle": "Label.txt"}


@pytest.fixture(autouse=True)
def _a_set_without_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set/images").mkdir(parents=True)
    for seed, name in enumerate(["a.png", "b, 文 c.jpg"]):
        Image.fromarray(page(260, 100, 22, seed)[0]).save(f"set/images/{name}")
    Image.new("RGB", (64, 64), "white").save("set/images/empty.png")


def detect(*arguments, status=0):
    result = CliRunner().invoke(app, [*map(str, arguments), "--threads", "1"])
    assert result.exit_code == status, (result.output, result.exception)
    return result


def records(*arguments):
    return [json.loads(line) for line in detect(*arguments).stdout.splitlines()]


@pytest.mark.parametrize(("format", "output"), OUTPUTS.items())
def test_labels_read_back_for_training_and_scoring_after_a_move(format, output):
    expected = records("set/images", "--shape", "quad")
    detect("set/images", "--shape", "quad", "--format", format, "--output", f"set/{output}")
    shutil.move("set", "moved")
    samples = read_dataset(Path("moved"))
    assert [s.picture.name for s in samples] == [Path(r["source"]).name for r in expected]
    for sample, record in zip(samples, expected, strict=True):
        polygons = [each["polygon"] for each in record["detections"]]
        np.testing.assert_allclose([word.polygon for word in sample.words], polygons, atol=0.5)
    for more in ([], ["--detections", f"moved/{output}"]):
        counts = json.loads(CliRunner().invoke(evaluate, ["moved", *more]).stdout)
        assert counts["matched"] == counts["labels"] == counts["detections"] > 6


def test_coco_loads_in_pycocotools_from_a_pipe_too():
    Path("piped.json").write_text(detect("set", "missing.png", "--format", "coco", status=1).stdout)
    coco = COCO("piped.json")
    assert len(coco.getImgIds()) == 3 and len(coco.getAnnIds()) > 6
    for annotation in coco.loadAnns(coco.getAnnIds()):
        assert coco.annToMask(annotation).sum() == pytest.approx(annotation["area"], rel=0.15)


def test_no_name_is_a_formula_or_a_number_in_a_spreadsheet():
    names = ["=1+1.png", "@a.png", "+a.png", "-a.png", "\ta.png", "1e5", 'a;=b,"c".png']
    for name in names:
        shutil.copy("set/images/a.png", name)
    arguments = ["--format", "csv", "--crops", "=crops", "--threads", "1", "--", *names, "=gone"]
    text = CliRunner().invoke(app, arguments).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [Path(name) for name in dict.fromkeys(row["source"] for row in rows)] == [
        *map(Path, [*names, "=gone"])
    ]
    assert all(row[key][:1] in ".a" for row in rows for key in ("source", "crop"))
    assert '"a;=b,""c"".png"' in text and rows[-1]["error"] == "no such file or directory"
    assert Path(rows[0]["crop"]).exists() and len(json.loads(rows[0]["polygon"])) >= 4


@pytest.mark.parametrize(("format", "output"), [*OUTPUTS.items(), ("csv", "found.csv")])
def test_a_stopped_job_resumes_to_the_same_files(format, output, monkeypatch):
    def files(folder):
        return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("[!.]*.*")}

    arguments = ["set/images", "--format", format, "--output", f"set/{output}"]
    shutil.copytree("set", "untouched")
    detect(*arguments)
    shutil.move("set", "whole")
    shutil.move("untouched", "set")
    call = Detector.__call__

    def interrupted(self, picture):
        if "empty" in picture.source:
            raise KeyboardInterrupt
        return call(self, picture)

    with monkeypatch.context() as patch:
        patch.setattr(Detector, "__call__", interrupted)
        detect(*arguments, status=130)
    assert files("set") != files("whole")
    assert "--resume or --overwrite" in detect(*arguments, status=2).stderr
    detect(*arguments, "--resume")
    assert files("set") == files("whole")


def test_corrected_labels_survive_a_resume():
    for format, output, edited in (
        ("icdar", "gt", "gt/images/a.txt"),
        ("paddle", "l.txt", "l.txt"),
    ):
        arguments = ["set", "--format", format, "--output", output]
        detect(*arguments)
        written = Path(edited).read_text()
        Path(edited).write_text("corrected")
        os.utime(edited, (2**31, 2**31))
        detect(*arguments, "--resume", status=0 if format == "icdar" else 2)
        assert Path(edited).read_text() == "corrected"
        detect(*arguments, "--overwrite")
        assert Path(edited).read_text() == written


def test_pictures_with_one_stem_keep_their_own_label_files():
    shutil.copy("set/images/b, 文 c.jpg", "set/images/a.jpg")
    detect("set/images", "--format", "labelme", "--output", "out")
    assert len({sample.picture for sample in read_dataset(Path("out"))}) == 4


def test_a_label_format_refuses_pages_once_and_goes_on():
    first = Image.open("set/images/a.png")
    first.save("pages.tif", save_all=True, append_images=[first] * 2)
    result = detect("pages.tif", "set/images/a.png", "--format", "paddle", status=1)
    assert result.stderr.count("has pages or frames") == len(result.stdout.splitlines()) == 1


def test_crops_are_named_in_the_records_and_replace_only_their_own(detector):
    picture = "set/images/a.png"
    (words,) = records(picture, "--crops", "set/crops")
    Path("set/crops/a_0001.png").write_bytes(b"mine")
    (lines,) = records(picture, "--crops", "set/crops", "--level", "line")
    paths = [Path(each["crop"]) for each in lines["detections"]]
    assert len(paths) == 2 < len(words["detections"])
    assert set(Path("set/crops").iterdir()) == {*paths, Path("set/crops/a_0001.png")}
    assert Path("set/crops/a_0001.png").read_bytes() == b"mine"
    for path, expected in zip(paths, detector(picture).lines.crops(picture), strict=True):
        np.testing.assert_array_equal(Image.open(path), expected)
    Path("set/crops/a_0001.png").unlink()
    assert len(records("set", "--crops", "set/crops")) == 3  # crops are not taken for inputs
