"""Signs and bare lettering on photos."""

from __future__ import annotations

from dataclasses import replace
from random import Random

import cv2
import numpy as np

from rpt.synth import clutter, wear
from rpt.synth.backgrounds import background
from rpt.synth.bending import MAX_WORD_ANGLE, Lettering, arc, longest_word, seal, straight, wave
from rpt.synth.canvas import (
    Box,
    Canvas,
    Label,
    any_colour,
    grey,
    mix,
    project,
    shift,
    warp,
)
from rpt.synth.corpus import CJK, SHAPED, number
from rpt.synth.lettering import LARGE, letter
from rpt.synth.resources import Resources
from rpt.synth.textures import gradient, mottle
from rpt.synth.typeset import Line, Style, set_column, set_line, stack


def scene(rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    canvas = Canvas(background(rng, resources.patches, width, height))
    clutter.scatter(canvas, rng, resources.fonts, rng.randint(0, 3))
    sizes = [12 * 5.5 ** rng.random() for _ in range(rng.randint(14, 26))]
    sizes += [rng.uniform(45, 130) for _ in range(rng.choice((0, 0, 1, 2, 4)))]
    sizes += [rng.uniform(130, 0.8 * min(width, height))] * (rng.random() < 0.12)
    for size in sorted(sizes, reverse=True):
        _sign(canvas, rng, resources, size)
    if rng.random() < 0.25:
        clutter.wires(canvas, rng)
    if rng.random() < 0.15:  # a reflection in a shop's window
        mirrored, share = background(rng, resources.patches, width, height), rng.uniform(0.1, 0.35)
        canvas.image = cv2.addWeighted(canvas.image, 1 - share, mirrored, share, 0)
    if rng.random() < 0.7:
        canvas.image = wear.shade(canvas.image, rng, rng.uniform(0.5, 0.9))
    if rng.random() < 0.6:
        canvas.image = wear.blur(canvas.image, rng.uniform(0.4, 1.1))
    elif rng.random() < 0.25:
        streak = rng.choice(((3, 1), (5, 1), (1, 3)))
        canvas.image = cv2.blur(canvas.image, streak)
    canvas.image = wear.grain(canvas.image, rng, rng.uniform(0, 6))
    return canvas


def sign_style(rng: Random, resources: Resources, script: str, size: float) -> Style:
    roles = ("sans", "serif", "display", "hand", "mono", "fancy")
    role = rng.choices(roles, (44, 18, 20, 13, 4, 24 * (size > LARGE)))[0]
    face = resources.fonts.pick(rng, script, role, rng.random() < 0.65, rng.random() < 0.12)
    stretch = rng.choice(
        (1, 1, 1, rng.uniform(0.6 if size > 18 else 0.85, 1), rng.uniform(1, 1.45))
    )
    spaced = role != "hand" and script not in SHAPED and rng.random() < 0.2 + 0.25 * (script in CJK)
    tracking = rng.triangular(0.05, 0.9, 0.05) if spaced else rng.uniform(-0.04, 0.03)
    initial = rng.uniform(1.15, 1.5) if script == "latin" and rng.random() < 0.1 else 1
    space = rng.triangular(0.08, 0.5, 0.18)
    return Style(face, size, script, stretch, tracking, space, initial=initial)


def compose(rng: Random, resources: Resources, size: float, width: float) -> Line | None:
    """One to four lines of a sign, or a column."""
    script, corpus = resources.fonts.script(rng), resources.corpus
    style = sign_style(rng, resources, script, size)
    if script not in SHAPED and rng.random() < (0.25 if script in CJK else 0.025) and size < 90:
        return set_column(corpus.word(rng, script).upper()[:7], style, rng.uniform(0.08, 0.5))
    if rng.random() < 0.02:
        face = resources.fonts.pick(rng, "latin", "segment", True)
        return set_line([str(rng.randint(10, 9999))], Style(face, size), width)
    lines = []
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 4) if size < 70 else (1, 1, 2))):
        case = rng.choice(("upper", "upper", "upper", "title", "title", "lower"))
        case = "title" if style.face.role == "hand" else case
        tokens = corpus.phrase(rng, script, rng.choice((1, 2, 2, 2, 3, 4)), case)
        for attempt in (tokens, [tokens[0][:4]], [tokens[0][:2]], [number(rng)[:1]]):
            if line := set_line(attempt, style, width):
                lines.append(line)
                break
        if rng.random() < 0.5:
            style = sign_style(rng, resources, script, style.size) if rng.random() < 0.5 else style
            style = replace(style, size=max(12, size * rng.uniform(0.3, 1)))
    gap = round(size * rng.triangular(-0.06, 0.5, 0.12))
    return stack(lines, gap, rng.choice((0, 0.5, 0.5))) if lines else None


def _bend(rng: Random, block: Line, size: float, margin: float) -> Lettering:
    luck, longest = rng.random(), longest_word(block)
    if block.width > 2.2 * block.height and size > 15:
        if luck < 0.3:
            most = MAX_WORD_ANGLE * block.width / longest
            angle = min(rng.choice((1, 1, 2.4)) * rng.uniform(0.6, 2.3), most)
            return arc(block, size, angle * rng.choice((1, 1, -1)), margin)
        if luck < 0.37:
            period = max(longest, 5 * size) * rng.uniform(1.2, 2)
            return wave(block, size, period, rng.uniform(0, 7), margin)
    return straight(block, margin)


def _seal(rng: Random, resources: Resources, size: float, margin: float) -> Lettering | None:
    script = resources.fonts.script(rng)
    style, case = sign_style(rng, resources, script, size), rng.choice(("upper",) * 4 + ("title",))
    upper, lower = (
        set_line(resources.corpus.phrase(rng, script, rng.randint(1, most), case), each, width)
        for most, each, width in (
            (4, style, 13 * size),
            (3, style.scaled(rng.choice((1, 0.75))), 8 * size),
        )
    )
    middle = compose(rng, resources, size * rng.uniform(0.8, 1.8), 4 * size)
    return seal(upper, lower, middle, size, margin) if upper and lower else None


def _sign(canvas: Canvas, rng: Random, resources: Resources, size: float) -> None:
    """Letter a sign, turn it, and paint it on a free part of the canvas if there is one."""
    is_seal = 15 < size < 45 and rng.random() < 0.07
    panel = rng.random() < (0.8 if is_seal else 0.55)
    margin = size * (rng.triangular(0.1, 0.8, 0.2) if panel else 0.2) + 2
    if is_seal:
        lettering = _seal(rng, resources, size, margin)
    else:
        block = compose(rng, resources, size, canvas.box.w * rng.uniform(0.6, 1))
        lettering = _bend(rng, block, size, margin) if block else None
    if lettering is None:
        return
    matrix = _pose(rng, lettering.board, size)
    frame = project(lettering.board, matrix)
    width, height = (int(side) + 1 for side in frame.max(axis=0))
    footprint = np.zeros((height, width), np.uint8)
    cv2.fillPoly(footprint, [(frame * 16).astype(np.int32)], 255, cv2.LINE_AA, 4)
    if not (box := _free_spot(canvas, rng, footprint)):
        return
    rims = [project(ring, matrix) for ring in lettering.rings if rng.random() < 0.7]
    if panel:
        canvas.paint(footprint, box.x, box.y, _board(rng, resources, width, height))
        rims += [frame] * (rng.random() < 0.5)
    lines = [((rim + box[:2]) * 16).astype(np.int32) for rim in rims]
    cv2.polylines(canvas.image, lines, True, any_colour(rng), 1 + int(size / 25), cv2.LINE_AA, 4)
    letter(canvas, rng, warp(lettering.mask, matrix, width, height, grey(0)), box, size)
    canvas.labels += [Label(project(p, matrix) + box[:2], text) for p, text in lettering.labels]


def _pose(rng: Random, board: np.ndarray, size: float) -> np.ndarray:
    """A turn and a tilt that leave the board's box at the origin."""
    degrees = rng.choices(
        (rng.gauss(0, 3), rng.gauss(0, 16), rng.uniform(-180, 180), rng.choice((-90, 90))),
        (55, 32, 9, 4),
    )[0]
    tilt = rng.choice((0, 0.2, 0.55)) if size > 15 else 0.1
    low, high = board.min(axis=0), board.max(axis=0)
    tilt_x, tilt_y = (rng.uniform(-tilt, tilt) / (high - low).max() for _ in range(2))
    matrix = wear.pose(degrees, tilt_x, tilt_y, rng.gauss(0, tilt / 2)) @ shift(*-(low + high) / 2)
    return shift(*-project(board, matrix).min(axis=0)) @ matrix


def _board(rng: Random, resources: Resources, width: int, height: int) -> np.ndarray:
    colour, fill = any_colour(rng), rng.choice((gradient, gradient, mottle))
    board = fill(rng, width, height, colour, mix(colour, any_colour(rng), rng.uniform(0, 0.25)))
    if rng.random() < 0.3:
        grain = background(rng, resources.patches, width, height)
        board = cv2.addWeighted(board, 0.72, grain, 0.28, 0)
    return board


def _free_spot(canvas: Canvas, rng: Random, footprint: np.ndarray) -> Box | None:
    (h, w), (_, _, width, height) = footprint.shape, canvas.box
    for _ in range(25):
        x = round(rng.uniform(-0.12 * w, width - 0.88 * w))
        y = round(rng.uniform(-0.12 * h, height - 0.88 * h))
        box = Box(x, y, w, h)
        taken, part = canvas.taken[canvas.window(box)], canvas.visible(footprint, box)
        if taken.size and not cv2.countNonZero(cv2.min(taken, part)):
            taken |= part
            return box
    return None
