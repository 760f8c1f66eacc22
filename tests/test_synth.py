from collections import Counter
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFont
from typer.testing import CliRunner

from rpt.data.datasets import read_dataset, split
from rpt.data.words import DONT_CARE
from rpt.synth import bending, documents, logos, scenes, wear
from rpt.synth.backgrounds import clear_patch, read_patches
from rpt.synth.canvas import Canvas, Label, flat, grey
from rpt.synth.cli import app
from rpt.synth.corpus import Corpus, read_words
from rpt.synth.fonts import BUILT_IN, Face, Fonts, glyph
from rpt.synth.generate import KINDS, make_picture, picture_name
from rpt.synth.resources import Resources
from rpt.synth.typeset import ON_PAPER, ON_SCREEN, ON_SIGN, Style, set_column, set_line, stack

WORDS = ["Quick", "jumpy", "a", "12.50", "(fox),"]
WHITE, BLACK = grey(255), grey(0)


@pytest.fixture(scope="module")
def resources():
    """Pillow's built-in font only, so that no test depends on the machine's."""
    return Resources(Fonts(), Corpus(["ox", "gate", "Paris", "jumping", "lighthouse"]))


@pytest.fixture
def font_folder(tmp_path):
    folder = tmp_path / "fonts"
    folder.mkdir()
    (folder / "plain.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    (folder / "damaged.ttf").write_bytes(b"not a font")
    return folder


def depth(polygon, points):
    """How far each point lies inside a polygon; negative outside."""
    contour = polygon.astype(np.float32)
    return np.array([cv2.pointPolygonTest(contour, point, True) for point in points.tolist()])


def assert_exact(mask, labels, size):
    """All ink lies in a label, and every label's ink comes within the padding of its edge."""
    ink = np.argwhere(mask > 100)[:, ::-1] + 0.5
    depths = np.array([depth(label.polygon, ink) for label in labels])
    assert depths.max(axis=0).min() > 0
    for label, own in zip(labels, depths, strict=True):
        assert own[own > 0].min() < max(ON_SIGN) * size + 1.5
        hull = cv2.convexHull(ink[own > 0].astype(np.float32))[:, 0]
        assert depth(hull, label.polygon).min() > -0.8 * size


@pytest.mark.parametrize("raster", ["smooth", "hinted", "aliased", "dots"])
@pytest.mark.parametrize(
    ("size", "stretch", "tracking"), [(12, 1, 0), (19, 0.7, 0), (70, 1.3, 0.4)]
)
def test_labels_fit_the_ink(raster, size, stretch, tracking):
    line = set_line(WORDS, Style(BUILT_IN, size, "latin", stretch, tracking, raster=raster))
    assert line.texts == WORDS
    assert_exact(line.mask, list(map(Label, line.quads, line.texts)), size)
    assert (line.boxes[1:, 0] > line.boxes[:-1, 2]).all()


@pytest.mark.parametrize(
    ("padding", "across", "down"), [(ON_SIGN, 10, 10), (ON_PAPER, 11, 16), (ON_SCREEN, 6, 7)]
)
def test_padding_is_a_share_of_the_font_size(padding, across, down):
    line = set_line(["Hg"], Style(BUILT_IN, 100, padding=padding))
    x, y, w, h = cv2.boundingRect((line.mask > 100).view(np.uint8))
    expected = [x - across, y - down, x + w + across, y + h + down]
    assert line.boxes[0] == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("seed", range(5))
def test_labels_follow_a_typewriters_uneven_letters(seed):
    even, typed = (set_line(WORDS, Style(BUILT_IN, 48, typist=t)) for t in (None, Random(seed)))
    assert not np.array_equal(even.boxes, typed.boxes)
    assert_exact(typed.mask, list(map(Label, typed.quads, typed.texts)), 48)


def test_a_line_stops_at_its_width_and_drops_missing_glyphs():
    style = Style(BUILT_IN, 20)
    assert set_line(WORDS, style, 125).texts == WORDS[:2]
    assert set_line(WORDS, style, 10) is None
    assert set_line(["a\u4e00b", "\u4e00"], style).texts == ["ab"]


def test_a_column_is_one_word():
    column = set_column("HOTEL", Style(BUILT_IN, 24))
    assert column.height > 4 * column.width
    assert_exact(column.mask, [Label(column.quads[0], "HOTEL")], 24)


@pytest.mark.parametrize(
    "bend",
    [
        lambda block: bending.arc(block, 24, 2.5, 3),
        lambda block: bending.arc(block, 24, -1.2, 3),
        lambda block: bending.wave(block, 24, 170, 1, 3),
    ],
    ids=["rainbow", "smile", "wave"],
)
def test_labels_follow_a_bend(bend):
    style = Style(BUILT_IN, 24)
    block = stack([set_line(WORDS, style), set_line(["ROUNDABOUT"], style)], 8, 0.5)
    mask, labels, board, _ = bend(block)
    assert_exact(mask, labels, 24)
    assert depth(board, np.argwhere(mask > 100)[:, ::-1] + 0.5).min() > 0
    assert all(8 <= len(label.polygon) <= 14 for label in labels)
    assert mask.sum() / block.mask.sum() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("middle", "fits"), [("EST", True), ("ESTABLISHMENTS", False)])
def test_a_seal_keeps_its_lines_whole_and_between_its_rings(middle, fits):
    lines = [set_line(words, Style(BUILT_IN, 24)) for words in (WORDS, ["ROUND", "UP"], [middle])]
    mask, labels, board, rings = bending.seal(*lines, 24, 8)
    assert [label.text for label in labels] == [*WORDS, "ROUND", "UP", *[middle] * fits]
    assert_exact(mask, labels, 24)
    flat_ink = sum(line.mask.sum() for line in lines[: 2 + fits])
    assert mask.sum() / flat_ink == pytest.approx(1, abs=0.05)
    ink = np.argwhere(mask > 100)[:, ::-1] + 0.5
    assert depth(board, ink).min() > 7
    assert all(np.abs(depth(ring, ink)).min() > 2 for ring in rings)


def test_a_raised_initial_lies_in_its_label():
    plain, raised = (set_line(["HOTEL"], Style(BUILT_IN, 48, initial=k)) for k in (1, 1.5))
    assert raised.height / plain.height == pytest.approx(1.5, abs=0.1)
    assert_exact(raised.mask, [Label(raised.quads[0], "HOTEL")], 48)


@pytest.mark.parametrize("turns", range(4))
def test_labels_follow_turns_perspective_and_resizing(turns):
    canvas = Canvas(flat(400, 400, BLACK))
    canvas.place(set_line(WORDS, Style(BUILT_IN, 20)), 80, 80, WHITE, turns)
    wear.skew(canvas, Random(turns), BLACK, 8, 0.2)
    canvas.resize(600, 600, cv2.INTER_LINEAR)
    assert_exact(canvas.image[..., 0], canvas.finish(), 30)


def test_words_are_never_written_over_each_other():
    canvas, line = Canvas(flat(300, 60, WHITE)), set_line(WORDS, Style(BUILT_IN, 20))
    assert canvas.place(line, 5, 5, BLACK)
    before = canvas.image.copy()
    assert canvas.place(line, 20, 12, BLACK) is None
    assert np.array_equal(canvas.image, before)
    assert len(canvas.labels) == len(WORDS)


@pytest.mark.parametrize(
    ("token", "x", "expected"),
    [
        ("window", 10, ["window"]),
        ("window", -8, ["window"]),
        ("window", -50, [DONT_CARE]),
        ("window", 150, []),
        ("|", 10, [DONT_CARE]),
        (":", 10, [":"]),
        ("7", 10, ["7"]),
    ],
)
def test_remnants_and_lone_strokes_are_dont_care(token, x, expected):
    canvas = Canvas(flat(100, 40, WHITE))
    canvas.place(set_line([token], Style(BUILT_IN, 20)), x, 10, BLACK)
    assert [label.text for label in canvas.finish()] == expected


@pytest.mark.parametrize("kind", [*documents.LAYOUTS, "stamps"])
def test_a_page_labels_all_its_words_and_nothing_else(resources, monkeypatch, kind):
    """Leaving the words' ink out must change the page inside every label, and only there."""
    monkeypatch.setitem(documents.LAYOUTS, "stamps", [(documents._stamp, 7, 9)])
    written = documents.lay_out(kind, Random(1), resources, 400, 400, 12).canvas
    blank = lambda *args: (g := glyph(*args)) and g._replace(mask=g.mask * 0)  # noqa: E731
    monkeypatch.setattr("rpt.synth.typeset.glyph", blank)
    unwritten = documents.lay_out(kind, Random(1), resources, 400, 400, 12).canvas
    ink = cv2.absdiff(written.image, unwritten.image).max(axis=2) > 60
    stray, labels = ink.copy(), written.finish()
    assert len(labels) > (5 if kind == "stamps" else 20)
    for polygon, text in labels:
        (left, top), (right, bottom) = polygon.min(axis=0).round(), polygon.max(axis=0).round()
        window = np.s_[int(top) : int(bottom), int(left) : int(right)]
        assert ink[window].any() or text == DONT_CARE
        stray[window] = False
    assert not stray.any()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("module", "make"), [(scenes, scenes.scene), (logos, logos.logo)])
def test_scenes_and_logos_label_their_lettering(resources, monkeypatch, module, make, seed):
    def white_lettering(canvas, rng, mask, box, size):
        ink.paint(mask, box.x, box.y, WHITE)

    ink = Canvas(flat(800, 400, BLACK))
    monkeypatch.setattr(module, "letter", white_lettering)
    monkeypatch.setattr(wear, "publish", lambda *_: None)
    canvas = make(Random(seed), resources, 400, 400)
    labels = canvas.finish()
    points = np.argwhere(ink.image[canvas.window(canvas.box)][..., 0] > 128)[::3, ::-1] + 0.5
    inside = np.array([depth(label.polygon, points) >= 0 for label in labels])
    assert inside.any(axis=0).mean() > 0.998
    assert all(row.any() for row, x in zip(inside, labels, strict=True) if x.text != DONT_CARE)


@pytest.mark.parametrize(
    ("joined", "texts"), [(True, ["My", "OpenDoor"]), (False, ["My", "Open", "Door"])]
)
def test_a_name_in_two_styles_can_be_one_word(joined, texts):
    head, tail = (set_line(words, Style(BUILT_IN, 20)) for words in (["My", "Open"], ["Door"]))
    parts = [logos.Part(head, 0, 0, 20), logos.Part(tail, head.width + 1, 0, 20, joined)]
    canvas = Canvas(flat(200, 40, WHITE))
    logos.paint_parts(canvas, Random(0), parts, 10, 10)
    assert [label.text for label in canvas.labels] == texts
    left = 10 + (head.boxes[1, 0] if joined else head.width + 1 + tail.boxes[0, 0])
    right = 10 + head.width + 1 + tail.boxes[0, 2]
    assert canvas.labels[-1].polygon[:2, 0] == pytest.approx([left, right])


@pytest.mark.parametrize("seed", range(8))
def test_labels_follow_a_picture_onto_the_web(seed):
    canvas = Canvas(flat(300, 60, BLACK))
    canvas.place(set_line(WORDS, Style(BUILT_IN, 20)), 20, 20, WHITE)
    wear.publish(canvas, Random(seed), 2)
    assert canvas.image.shape == (120, 600, 3)
    assert_exact(canvas.image[..., 0], canvas.finish(), 40)


@pytest.mark.parametrize("level", [0, 70, 128, 190, 255])
def test_lettering_stands_out(level):
    line = set_line(["HIM"], Style(BUILT_IN, 30))
    contrasts = []
    for seed in range(60):
        canvas = Canvas(flat(line.width, line.height, grey(level)))
        scenes.letter(canvas, Random(seed), line.mask, canvas.box, 30)
        levels = cv2.cvtColor(canvas.image, cv2.COLOR_RGB2GRAY)[line.mask > 250]
        contrasts.append(np.abs(levels.astype(int) - level).mean())
    assert np.median(contrasts) > 70
    assert min(contrasts) > 20  # of carved and faded letters


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_clockwise_labels_inside_the_picture(resources, kind):
    for seed in range(3):
        canvas = KINDS[kind][1](Random(seed), resources, 420, 360)
        labels = canvas.finish()
        assert bool(labels) == (kind != "empty")
        for polygon, text in labels:
            assert text.split() == [text]
            assert (polygon >= 0).all() and (polygon <= canvas.box[2:]).all()
            assert cv2.contourArea(polygon.astype(np.float32), oriented=True) > 0


def test_kinds_come_in_their_shares():
    counts = Counter(picture_name(0, index).split("_")[0] for index in range(4000))
    for kind, (share, _) in KINDS.items():
        assert counts[kind] / 40 == pytest.approx(share, abs=2)


def test_a_picture_depends_only_on_seed_and_index(resources):
    first = [make_picture(resources, 5, index) for index in range(4)]
    glyph.cache_clear()
    for index in reversed(range(4)):
        again = make_picture(resources, 5, index)
        assert np.array_equal(again.image, first[index].image)
        assert str(again.labels) == str(first[index].labels)
    assert not np.array_equal(make_picture(resources, 6, 0).image, first[0].image)


def test_families_are_drawn_evenly_and_only_for_scripts_they_have():
    large = [Face(Path(str(i)), "large", "sans", BUILT_IN.chars) for i in range(50)]
    digits = Face(Path("digits"), "digits", "sans", frozenset("0123456789"))
    fonts, rng = (
        Fonts([*large, Face(Path("a"), "small", "sans", BUILT_IN.chars), digits]),
        Random(0),
    )
    counts = Counter(fonts.pick(rng, "latin", "sans", False).family for _ in range(400))
    assert counts.keys() == {"large", "small"} and counts["small"] > 160
    assert fonts.scripts == ["latin"]


def test_a_patch_shows_no_labelled_text():
    photo = flat(500, 400, BLACK)
    photo[100:140, 200:320] = 255
    word = np.array([[200, 100], [320, 100], [320, 140], [200, 140]], np.float32)
    assert not any(clear_patch(Random(seed), photo, [word]).any() for seed in range(10))
    assert clear_patch(Random(0), photo[:200, :400], [word - (80, 0)]) is None


def test_patches_come_only_from_training_photos(tmp_path):
    for folder in ("images", "gt"):
        (tmp_path / folder).mkdir()
    for i in range(40):
        Image.new("RGB", (200, 200), grey(i)).save(tmp_path / "images" / f"{i}.png")
        (tmp_path / "gt" / f"{i}.txt").touch()
    training, validation = split(read_dataset(tmp_path))
    assert validation
    used = {patch[0, 0, 0] for patch in read_patches([tmp_path])}
    assert used == {int(sample.picture.stem) for sample in training}


def test_the_command_writes_a_set_that_reads_back_and_never_overwrites(tmp_path, font_folder):
    out = tmp_path / "out"
    arguments = [str(out), "--count", "6", "--seed", "3", "--fonts", str(font_folder), "--draw"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    samples = {sample.picture.stem: sample for sample in read_dataset(out)}
    assert len(samples) == len(list((out / "drawn").iterdir())) == 6
    resources = Resources(Fonts.find([font_folder]), Corpus(read_words(None)))
    for index in range(6):
        picture = make_picture(resources, 3, index)
        for word, label in zip(samples[picture.name].words, picture.labels, strict=True):
            assert word.text == label.text
            assert np.abs(word.polygon - label.polygon).max() < 0.01

    last = samples[picture.name].picture
    last.write_bytes(b"mine")
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 1 and "already exists" in result.output
    assert last.read_bytes() == b"mine"


@pytest.mark.parametrize("option", ["--fonts", "--words", "--backgrounds"])
def test_a_missing_resource_is_one_line(tmp_path, option):
    arguments = [str(tmp_path / "out"), "--count", "1", option, str(tmp_path / "missing")]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 1
    assert result.output.count("\n") == 1 and "missing" in result.output
    assert not (tmp_path / "out").exists()
