"""Find the font faces on a machine, learn what each can write, and draw its glyphs."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from fontTools.ttLib import TTFont  # type: ignore[import-untyped, unused-ignore]
from PIL import Image, ImageDraw, ImageFont, features

from rpt.synth.corpus import ALPHABETS, REPERTOIRE, SCRIPT_SHARES, SHAPED
from rpt_runtime.errors import InputError

SYSTEM_FOLDERS = (
    "/usr/share/fonts", "/usr/local/share/fonts", "~/.fonts", "~/.local/share/fonts",
    "/System/Library/Fonts", "/Library/Fonts", "C:/Windows/Fonts",
)  # fmt: skip
logging.getLogger("fontTools").setLevel(logging.ERROR)  # it reports flaws that harm nothing here
# Fonts do not say reliably what they are for, so their names decide. The first match wins.
_ROLES = {
    "icons": "awesome",
    "unused": "symbol|dings|dingbat|d050000l|math|emoji|weather|seggchan|initials|keyboard"
    "|ocr ?b [efsx]|ocrb[efsx]|dseg14|7seg|nastaliq|head-ding|90 stars|binary|bit blocks"
    "|code of life|faux snow|graze|loopy|qbicle|skull|snailets|symmetry|vigilance|xmas",
    "fancy": "nigma|brk|wargames|femke|rampart|blankenburg|isabella|oldania|apropal|ecolier",
    "segment": "dseg",
    "hand": "hand|script|breip|humor|comic|steve|delphine|z003|havana|kristi|domestic|penguin"
    "|tomson|el abogado",
    "display": "bebas|lobster|sketch|spartan|leckerli|reggae|smiley|comfortaa|kaffee|play|dotgoth"
    "|jura|impact|proggy|lemonada|staypuft|junkyard|wasn",
    "mono": "mono|courier|consol|typewriter|ocr",
    "serif": "serif|roman|times|garamond|bookman|c059|p052|caladea|old standard|naskh|georgia"
    "|libertine|goudy|accanthis|baskerv|berenis|irianis|mekanus|tribun|vollkorn|essays|termes"
    "|pagella|schola|bonum",
}
_SPECIAL = ("segment", "icons", "fancy")  # never a stand-in for another role
# Font Awesome's pictograms, without those that contain letters.
_ICON_SPANS = (
    (0xF002, 0xF00C), (0xF011, 0xF019), (0xF021, 0xF030), (0xF040, 0xF044), (0xF06B, 0xF06E),
    (0xF072, 0xF07C), (0xF083, 0xF08A), (0xF0AC, 0xF0AE), (0xF0C0, 0xF0C7), (0xF0E0, 0xF0EE),
)  # fmt: skip
_ICONS = frozenset(chr(code) for first, last in _ICON_SPANS for code in range(first, last + 1))


@dataclass(frozen=True, eq=False)
class Face:
    path: Path | None  # None is Pillow's built-in font
    family: str
    role: str
    chars: frozenset[str]
    bold: bool = False
    italic: bool = False


BUILT_IN = Face(None, "built-in", "sans", frozenset(map(chr, range(33, 127))))


class Glyph(NamedTuple):
    """Ink cropped tight, and where it lies from the pen's place on the baseline."""

    mask: np.ndarray
    left: int
    top: int
    right: int
    bottom: int
    advance: float


@lru_cache(maxsize=64)
def _open(face: Face, size: int, shaped: bool) -> ImageFont.FreeTypeFont:
    if face.path is None:
        font = ImageFont.load_default(size)
        assert isinstance(font, ImageFont.FreeTypeFont), "Pillow was built without FreeType"
        return font
    layout = ImageFont.Layout.RAQM if shaped else ImageFont.Layout.BASIC
    return ImageFont.truetype(face.path, size, layout_engine=layout)


@lru_cache(maxsize=120_000)
def glyph(face: Face, size: int, text: str, aliased: bool = False) -> Glyph | None:
    """One character, or a whole word of a script whose letters join. None if it has no ink."""
    font, mode = _open(face, size, len(text) > 1), "1" if aliased else "L"
    try:
        left, top, right, bottom = map(int, font.getbbox(text, mode, anchor="ls"))
        image = Image.new("L", (right - left + 2, bottom - top + 2))
        draw = ImageDraw.Draw(image)
        draw.fontmode = mode
        draw.text((1 - left, 1 - top), text, 255, font, anchor="ls")
    except OSError:  # FreeType rejects some faces' hinting programs at some sizes
        return None
    mask = np.asarray(image)
    x, y, w, h = cv2.boundingRect((mask > 24).view(np.uint8))
    if not w:
        return None
    left, top, ink = left + x - 1, top + y - 1, mask[y : y + h, x : x + w].copy()
    return Glyph(ink, left, top, left + w, top + h, font.getlength(text, mode))


def read_face(path: Path) -> Face | None:
    """Describe a font file (a collection's first face). None if it is of no use here."""
    try:
        family, variant = ImageFont.truetype(path, 20).getname()
        with path.open("rb") as file:
            font = TTFont(file, fontNumber=0, lazy=True)
            codes, weight = font.getBestCmap(), font["OS/2"].usWeightClass
            chars = frozenset(c for c in REPERTOIRE | _ICONS if ord(c) in codes)
    except Exception:  # a damaged font can fail anywhere in either parser
        return None
    name = f"{family} {path.stem} {variant}".lower()
    role = next((role for role, names in _ROLES.items() if re.search(names, name)), "sans")
    if role == "unused" or re.search("thin|hairline|extra ?light", name):
        return None
    bold = weight >= 600 or "bold" in name
    return Face(path, name.split()[0], role, chars, bold, bool(re.search("italic|obliq", name)))


class Fonts:
    """Faces by script, role and family, so that a family with many faces is drawn no more often."""

    def __init__(self, faces: Sequence[Face] = ()) -> None:
        self._shelves: dict[tuple[str, str], dict[str, list[Face]]] = defaultdict(dict)
        self._icons = [(f, c) for f in faces if f.role == "icons" for c in sorted(f.chars & _ICONS)]
        for face in faces:
            for script, letters in ALPHABETS.items():
                if face.chars.issuperset(letters) and (
                    script not in SHAPED or features.check("raqm")
                ):
                    for role in (face.role,) if face.role in _SPECIAL else (face.role, "any"):
                        self._shelves[script, role].setdefault(face.family, []).append(face)
        self._shelves.setdefault(("latin", "any"), {BUILT_IN.family: [BUILT_IN]})
        self.scripts = [script for script in ALPHABETS if (script, "any") in self._shelves]

    @classmethod
    def find(cls, folders: Sequence[Path] = ()) -> Fonts:
        """Read every font under ``folders``, or under the system's font folders."""
        faces: list[Face] = []
        for folder in folders or [Path(name).expanduser() for name in SYSTEM_FOLDERS]:
            paths = sorted(
                p for p in folder.rglob("*") if p.suffix.lower() in (".ttf", ".otf", ".ttc")
            )
            found = [face for face in map(read_face, paths) if face]
            if folders and not found:
                raise InputError(folder, "is not a folder with usable fonts")
            faces += found
        return cls(faces)

    def script(self, rng: Random) -> str:
        return rng.choices(self.scripts, [SCRIPT_SHARES[script] for script in self.scripts])[0]

    def pick(self, rng: Random, script: str, role: str, bold: bool, italic: bool = False) -> Face:
        """A face that has the script's letters, as near as there is to the role and cut."""
        shelf = self._shelves.get((script, role)) or self._shelves[script, "any"]
        family = rng.choice(list(shelf.values()))
        return rng.choice([f for f in family if (f.bold, f.italic) == (bold, italic)] or family)

    def icon(self, rng: Random) -> Glyph | None:
        if not self._icons:
            return None
        face, char = rng.choice(self._icons)
        return glyph(face, 64, char)
