"""Signs and bare lettering on photos."""

from __future__ import annotations

import math
from dataclasses import replace
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from rpt.synth import clutter, wear
from rpt.synth.backgrounds import background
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


class Lettering(NamedTuple):
    mask: np.ndarray
    labels: list[Label]


def scene(rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    canvas = Canvas(background(rng, resources.patches, width, height))
    clutter.scatter(canvas, rng, resources.fonts, rng.randint(0, 3))
    sizes = [12 * 5.5 ** rng.random() for _ in range(rng.randint(14, 26))]
    sizes += [rng.uniform(45, 130) for _ in range(rng.choice((0, 0, 1, 2, 4)))]
    sizes += [rng.uniform(130, 0.8 * min(width, height))] * (rng.random() < 0.12)
    for size in sorted(sizes, reverse=True):
        if block := compose(rng, resources, size, width * rng.uniform(0.6, 1)):
            _mount(canvas, rng, resources, block, size)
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
    return Style(face, size, script, stretch, tracking, rng.uniform(0.15, 0.45))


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
        tokens = corpus.phrase(rng, script, rng.choice((1, 1, 2, 2, 3, 4)), case)
        for attempt in (tokens, [tokens[0][:4]], [tokens[0][:2]], [number(rng)[:1]]):
            if line := set_line(attempt, style, width):
                lines.append(line)
                break
        if rng.random() < 0.5:
            style = sign_style(rng, resources, script, style.size) if rng.random() < 0.5 else style
            style = replace(style, size=max(12, size * rng.uniform(0.45, 1)))
    gap = round(size * rng.uniform(0.08, 0.45))
    return stack(lines, gap, rng.choice((0, 0.5, 0.5))) if lines else None


def _outlines(block: Line, size: float) -> list[np.ndarray]:
    """Each label with four to seven points along its top and as many along its bottom."""
    outlines = []
    for left, top, right, bottom in block.boxes:
        xs = np.linspace(left, right, int(np.clip((right - left) / size + 3, 4, 7)))
        outlines.append(np.array([(x, top) for x in xs] + [(x, bottom) for x in xs[::-1]]))
    return outlines


def arc(block: Line, size: float, angle: float) -> Lettering:
    """Bend a block through ``angle`` radians: a rainbow if positive, a smile if negative."""
    w, h = block.width, block.height
    radius = math.copysign(max(w / abs(angle), 1.5 * h), angle)

    def forward(points: np.ndarray) -> np.ndarray:
        turn, reach = (points[:, 0] - w / 2) / radius, radius + h / 2 - points[:, 1]
        return np.stack([reach * np.sin(turn), -reach * np.cos(turn)], axis=1)

    polygons = [forward(outline) for outline in _outlines(block, size)]
    points = np.concatenate(polygons)
    low, high = np.floor(points.min(axis=0) - 2), points.max(axis=0) + 2
    x, y = np.meshgrid(*(np.arange(low[i] + 0.5, high[i], dtype=np.float32) for i in (0, 1)))
    sign = math.copysign(1, radius)
    source_x = np.arctan2(sign * x, -sign * y) * radius + (w / 2 - 0.5)
    source_y = (radius + h / 2 - 0.5) - sign * np.sqrt(x * x + y * y)
    mask = cv2.remap(block.mask, source_x, source_y, cv2.INTER_LINEAR)
    return Lettering(mask, [Label(p - low, t) for p, t in zip(polygons, block.texts, strict=True)])


def wave(block: Line, size: float, period: float, phase: float) -> Lettering:
    swing = period / 14

    def drop(x: np.ndarray) -> np.ndarray:
        return swing * (1 + np.sin(x * (2 * math.pi / period) + phase))

    sides = (block.width, block.height + 2 * swing + 1)
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in sides))
    mask = cv2.remap(block.mask, x, y - drop(x[:1] + 0.5), cv2.INTER_LINEAR)
    polygons = [p + np.outer(drop(p[:, 0]), (0, 1)) for p in _outlines(block, size)]
    return Lettering(mask, list(map(Label, polygons, block.texts)))


def _bend(rng: Random, block: Line, size: float) -> Lettering:
    luck, longest = rng.random(), float((block.boxes[:, 2] - block.boxes[:, 0]).max())
    if block.width > 2.2 * block.height and size > 15:
        if luck < 0.3:
            # Seven points a side follow a word through about two radians.
            angle = min(
                rng.choice((1, 1, 2.4)) * rng.uniform(0.6, 2.3), 2.2 * block.width / longest
            )
            return arc(block, size, angle * rng.choice((1, 1, -1)))
        if luck < 0.37:
            return wave(
                block, size, max(longest, 5 * size) * rng.uniform(1.2, 2), rng.uniform(0, 7)
            )
    return Lettering(block.mask, list(map(Label, block.quads, block.texts)))


def _mount(canvas: Canvas, rng: Random, resources: Resources, block: Line, size: float) -> None:
    """Bend and turn a block, and paint it on a free part of the canvas if there is one."""
    mask, labels = _bend(rng, block, size)
    (h, w), panel = mask.shape, rng.random() < 0.5
    margin = size * (rng.uniform(0.25, 0.7) if panel else 0.2) + 2
    corners = np.array([(0, 0), (w, 0), (w, h), (0, h)]) + margin * np.array(
        [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    )
    degrees = rng.choices(
        (rng.gauss(0, 3), rng.gauss(0, 16), rng.uniform(-180, 180), rng.choice((-90, 90))),
        (55, 32, 9, 4),
    )[0]
    tilt = rng.choice((0, 0.2, 0.55)) if size > 15 else 0.1
    tilt_x, tilt_y = (rng.uniform(-tilt, tilt) / (max(w, h) + 2 * margin) for _ in range(2))
    matrix = wear.pose(degrees, tilt_x, tilt_y, rng.gauss(0, tilt / 2)) @ shift(-w / 2, -h / 2)
    matrix = shift(*-project(corners, matrix).min(axis=0)) @ matrix
    frame = project(corners, matrix)
    width, height = (int(side) + 1 for side in frame.max(axis=0))
    footprint = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(footprint, (frame * 16).astype(np.int32), 255, cv2.LINE_AA, 4)
    if not (box := _free_spot(canvas, rng, footprint)):
        return
    mask = warp(mask, matrix, width, height, grey(0))
    if panel:
        colour = any_colour(rng)
        fill = rng.choice((gradient, gradient, mottle))
        other = mix(colour, any_colour(rng), rng.uniform(0, 0.25))
        board = fill(rng, width, height, colour, other)
        if rng.random() < 0.3:
            grain = background(rng, resources.patches, width, height)
            board = cv2.addWeighted(board, 0.72, grain, 0.28, 0)
        canvas.paint(footprint, box.x, box.y, board)
        if rng.random() < 0.4:
            rim = [((frame + box[:2]) * 16).astype(np.int32)]
            cv2.polylines(
                canvas.image, rim, True, any_colour(rng), 1 + int(size / 25), cv2.LINE_AA, 4
            )
    letter(canvas, rng, mask, box, size)
    canvas.labels += [Label(project(p, matrix) + box[:2], text) for p, text in labels]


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
