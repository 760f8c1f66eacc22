"""Pictures of words whose places are known, for the tests to share."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rpt.data.words import Word
from rpt.evaluation.measures import count

WORDS = ["Harbour", "OPEN", "bridge", "2048", "Market", "daily", "EXIT", "platform", "Thanks"]


def corners(x0, y0, x1, y1):
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float32)


def page(width, height, size, seed=0, leading=2.0):
    """Return an RGB array filled with rows of words, and the words in reading order."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (width, height), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    words = []
    for y in np.arange(size // 2, height - 1.3 * size, leading * size).astype(int).tolist():
        x = int(rng.integers(4, size + 5))
        while x + font.getlength(text := WORDS[rng.integers(len(WORDS))]) < width - 4:
            pen.text((x, y), text, "black", font)
            box = np.array(pen.textbbox((x, y), text, font)) + np.array([-1, -1, 1, 1]) * size / 10
            words.append(Word(corners(*box), text))
            x = int(box[2] + 0.6 * size)
    return np.asarray(image), words


def write_set(folder, pictures, size=160):
    (folder / "images").mkdir(parents=True)
    (folder / "gt").mkdir()
    for index in range(pictures):
        pixels, words = page(size, size, 14 + index % 10, index)
        Image.fromarray(pixels).save(folder / "images" / f"p{index}.png")
        rows = [",".join([*map(str, word.polygon.ravel()), word.text]) for word in words]
        (folder / "gt" / f"gt_p{index}.txt").write_text("\n".join(rows))
    return folder


def iou_f(words, found):
    return count(words, found.polygons).measures()["iou"]["f"]


def one_line(result, *parts):
    """The command failed cleanly, and its last words name each part."""
    assert result.exit_code == 1, result.output
    assert isinstance(result.exception, SystemExit), result.exception
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert result.stderr.endswith(line + "\n")
    for part in parts:
        assert str(part) in line
