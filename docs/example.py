"""Draw example.jpg, and the bundled model's result on it. Needs the DejaVu fonts."""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rpt_runtime import Detector

HERE = Path(__file__).parent
CREAM, NAVY, RED = "#f6ecd4", "#17324d", "#b5402e"


def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"DejaVu{name}.ttf", size)


def arc(image: Image.Image, text: str, centre: int, radius: int, size: int) -> None:
    """Letter along a circle: over the top for a positive radius, else under the bottom."""
    face = font("Serif-Bold", size)
    for i, letter in enumerate(text):
        along = face.getlength(text[:i]) + (face.getlength(letter) - face.getlength(text)) / 2
        layer = Image.new("RGBA", image.size)
        ImageDraw.Draw(layer).text((centre, centre - radius), letter, CREAM, face, "mm")
        angle = -math.degrees(along / radius)
        image.alpha_composite(layer.rotate(angle, Image.Resampling.BICUBIC))


def badge() -> Image.Image:
    image = Image.new("RGBA", (360, 360))
    pen = ImageDraw.Draw(image)
    pen.ellipse((2, 2, 358, 358), NAVY, CREAM, 5)
    pen.ellipse((84, 84, 276, 276), RED, CREAM, 3)
    pen.text((180, 180), "OPEN", CREAM, font("Sans-Bold", 48), "mm")
    arc(image, "HARBOUR  BAKERY", 180, 132, 34)
    arc(image, "Since  1952", 180, -132, 34)
    return image


def board(
    size: tuple[int, int], paper: str, ink: str, rows: list[tuple[str, str, int]]
) -> Image.Image:
    image = Image.new("RGBA", size, paper)
    y = 16.0
    for text, name, height in rows:
        ImageDraw.Draw(image).text((size[0] / 2, y), text, ink, font(name, height), "ma")
        y += 1.55 * height
    return image


def hang(wall: Image.Image, sign: Image.Image, corners: list[tuple[int, int]]) -> None:
    flat = [(0, 0), (sign.width, 0), sign.size, (0, sign.height)]
    warp = cv2.getPerspectiveTransform(np.array(flat, np.float32), np.array(corners, np.float32))
    wall.alpha_composite(Image.fromarray(cv2.warpPerspective(np.asarray(sign), warp, wall.size)))


def main() -> None:
    rng = np.random.default_rng(0)
    wall = Image.new("RGBA", (1000, 420), "#b9ada0")
    for y in range(0, 420, 30):
        for x in range(-(y % 60) * 4 // 3, 1000, 80):
            shade = (np.array([150, 104, 84]) * rng.uniform(0.8, 1.1)).astype(int)
            ImageDraw.Draw(wall).rectangle((x, y, x + 76, y + 26), tuple(shade.tolist()))
    wall.alpha_composite(badge(), (24, 30))
    street = [("Market Street", "Sans-Bold", 44), ("Ferry 250 m", "Sans", 36)]
    hang(
        wall,
        board((400, 146), "#1d6b4a", "white", street),
        [(410, 50), (760, 20), (764, 176), (414, 168)],
    )
    offer = [("Fresh bread daily", "Serif-Bold", 30), ("Café und Kuchen", "Serif", 26)]
    hang(
        wall, board((340, 116), CREAM, RED, offer), [(424, 226), (750, 282), (730, 396), (404, 340)]
    )
    bill = ["RECEIPT", "Rye loaf  3.80", "Baguette  2.10", "Espresso  2.40", "Cookies   4.25"]
    bill += ["TOTAL    12.55", "", "Thank you", "for your visit"]
    receipt = board((190, 280), "white", "#222", [(row, "SansMono", 18) for row in bill])
    hang(wall, receipt, [(780, 84), (968, 68), (990, 346), (802, 362)])
    wall.convert("RGB").save(HERE / "example.jpg", quality=88)

    found = Detector()(HERE / "example.jpg")
    Image.fromarray(found.draw(HERE / "example.jpg")).save(HERE / "result.jpg", quality=88)


if __name__ == "__main__":
    main()
