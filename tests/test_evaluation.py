import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from drawn import corners, one_line
from PIL import Image
from typer.testing import CliRunner

from rpt.data.words import Word
from rpt.evaluation import mistakes
from rpt.evaluation.cli import app
from rpt.evaluation.measures import Counts, count
from rpt_runtime.cli import app as detect

CHECKS = Path(__file__).parents[2] / "shared" / "data" / "evaluator-checks"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("labels", "detections", "expected"),
    [
        ([(0, 10)], [(0, 10)], Counts(1, 1, 1, 1, 1)),
        ([(0, 10)], [(0, 5)], Counts(1, 1, 0, 1, 0)),  # exactly 0.5 is not above it
        ([(0, 10)], [(0, 10), (0, 9)], Counts(1, 2, 1, 2, 1)),  # one to one
        ([(0, 10), (12, 22)], [(0, 22)], Counts(2, 1, 0, 1, 2)),  # a line over two words
        ([(0, 10)], [(0, 4), (5, 9)], Counts(1, 2, 0, 2, 1)),  # a word in two pieces
        ([(0, 10)], [(0, 4), (1, 5)], Counts(1, 2, 0, 2, 0)),  # overlap counts once
        ([(0, 10)], [(0, 40)], Counts(1, 1, 0, 0, 0)),  # a wrong detection covers nothing
        ([(0, 10, "###")], [(4, 14)], Counts(0, 0, 0, 0, 0)),
        ([(0, 10, "###")], [(6, 16)], Counts(0, 1, 0, 1, 0)),
        ([], [(0, 10)], Counts(0, 1, 0, 0, 0)),
        ([(0, 10)], [], Counts(1, 0, 0, 0, 0)),
    ],
)
def test_counts(labels, detections, expected):
    words = [Word(corners(x0, 0, x1, 10), *text) for x0, x1, *text in labels]
    assert count(words, [corners(x0, 0, x1, 10) for x0, x1 in detections]) == expected


def test_broken_outlines_are_scored():
    bow_tie, line = corners(0, 0, 10, 10)[[0, 2, 1, 3]], corners(0, 0, 10, 10)[:2]
    assert count([Word(bow_tie), Word(line)], [bow_tie, line]) == Counts(2, 2, 1, 1, 1)


@pytest.mark.parametrize("seed", range(10))
def test_coverage_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    boxes = [corners(*xy, *xy + rng.uniform(5, 30, 2)) for xy in rng.uniform(0, 100, (50, 2))]
    labels, found = shapely.polygons(boxes[:20]), shapely.polygons(boxes[20:])
    right = [d for d in found if (d & shapely.union_all(labels)).area > 0.35 * d.area]
    covered = [g for g in labels if (g & shapely.union_all(right)).area > 0.6 * g.area]
    counts = count([Word(box) for box in boxes[:20]], boxes[20:])
    assert (counts.right, counts.found) == (len(right), len(covered))


@pytest.mark.skipif(not CHECKS.is_dir(), reason="needs the TIoU-metric repository's sample files")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("icdar2015", (1696, 2077, 2046)),
        ("ctw1500", (2504, 3068, 3340)),
        ("total-text", (1553, 2214, 1932)),
    ],
)
def test_the_published_counts(name, expected):
    result = run(CHECKS / f"{name}-gt.zip", "--detections", CHECKS / f"{name}-detections.zip")
    record = json.loads(result.stdout)
    assert (record["matched"], record["labels"], record["detections"]) == expected


def test_saved_records_score_as_the_engine_does(labelled, tmp_path):
    saved = tmp_path / "found.jsonl"
    CliRunner().invoke(detect, [str(labelled / "images"), "--output", str(saved)])
    direct = json.loads(run(labelled).stdout)
    assert direct == json.loads(run(labelled, "--detections", saved).stdout)
    assert direct["iou"]["f"] > 95


def test_pictures_without_detections_count_as_missed(labelled, tmp_path):
    rows = (labelled / "gt" / "gt_p0.txt").read_text()
    (tmp_path / "res_p0.txt").write_text(rows)
    result = run(labelled, "--detections", tmp_path)
    record = json.loads(result.stdout)
    assert record["matched"] == len(rows.splitlines()) < record["labels"]
    assert "lacks 39 of 40" in result.stderr


def test_bad_input_gets_one_line(labelled, tmp_path):
    one_line(run(tmp_path / "none"), "none: no such file or folder")
    one_line(run(labelled, "--detections", tmp_path / "no.zip"), "no.zip: no such file")
    (tmp_path / "bad.zip").write_bytes(b"PK\x03\x04")
    one_line(run(labelled, "--detections", tmp_path / "bad.zip"), "bad.zip: not a folder or")
    (tmp_path / "bad.jsonl").write_text('\n{"source": "p0.png", "detections": [{"polygon": [1]}]}')
    one_line(run(labelled, "--detections", tmp_path / "bad.jsonl"), "bad.jsonl, line 2")
    (tmp_path / "stranger.txt").write_text("")
    one_line(run(labelled, "--detections", tmp_path), "stranger")


def test_the_worst_pictures_are_drawn_first_with_their_mistakes(labelled, tmp_path):
    saved, out = shutil.copytree(labelled / "gt", tmp_path / "saved"), tmp_path / "out"
    (saved / "gt_p7.txt").write_text("")
    with (saved / "gt_p3.txt").open("a") as file:
        file.write("\n100,140,150,140,150,158,100,158,extra")
    assert run(labelled, "--detections", saved, "--draw", out).exit_code == 0
    first, second, third, *_ = sorted(out.iterdir())
    assert (first.name, second.name) == ("01-p7.jpg", "02-p3.jpg")

    def shows(path, colour):
        return (np.abs(np.asarray(Image.open(path), int) - colour).max(2) < 70).sum() > 20

    colours = mistakes.HIT, mistakes.MISS, mistakes.FALSE_ALARM
    shown = [[shows(path, colour) for colour in colours] for path in (first, second, third)]
    assert shown == [[False, True, False], [True, False, True], [True, False, False]]
    one_line(run(labelled, "--draw", out), "is not empty")
