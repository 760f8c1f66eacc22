"""Logos and badges: a name in mixed styles, with a motto and an emblem, cropped close."""

from __future__ import annotations

from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from rpt.data.words import box_corners
from rpt.synth import clutter, wear
from rpt.synth.backgrounds import background
from rpt.synth.canvas import Box, Canvas, Label, any_colour, flat, grey, mix
from rpt.synth.lettering import letter
from rpt.synth.resources import Resources
from rpt.synth.scenes import sign_style
from rpt.synth.textures import gradient
from rpt.synth.typeset import ON_SCREEN, Line, Style, set_line


class Part(NamedTuple):
    line: Line
    x: int
    y: int
    size: float
    joined: bool = False  # its first word goes on from the last word of the part before


def web_style(rng: Random, resources: Resources, script: str, size: float) -> Style:
    return replace(sign_style(rng, resources, script, size), padding=ON_SCREEN)


def lockup(rng: Random, resources: Resources, script: str, size: float, width: float) -> list[Part]:
    """A name of up to three parts on one baseline, and perhaps a motto. It begins at (0, 0)."""
    style = web_style(rng, resources, script, size)
    case, x = rng.choice(("upper", "title", "lower")), 0
    parts: list[Part] = []
    for _ in range(rng.choice((1, 2, 2, 3))):
        joined = bool(parts) and script == "latin" and rng.random() < 0.35
        if parts:
            tracking = max(style.tracking, 0)
            x += round(
                size * (tracking + 0.05 if joined else 2.5 * tracking + rng.uniform(0.2, 0.5))
            )
            face = resources.fonts.pick(rng, script, style.face.role, rng.random() < 0.5)
            scale = 1 if joined else rng.choice((1, rng.uniform(0.45, 1)))
            style = replace(style, face=face, size=style.size if joined else max(size * scale, 9))
        tokens = resources.corpus.phrase(rng, script, rng.choice((1, 1, 1, 2)), case)
        if not (line := set_line(tokens, style, width - x)):
            break
        parts.append(Part(line, x, -round(line.baseline), style.size, joined))
        x += line.width
    if not parts:
        return parts
    extent = bounds(parts)
    if rng.random() < 0.6:
        small = max(size * rng.uniform(0.22, 0.55), 8)
        style = web_style(rng, resources, script, small)
        tokens = resources.corpus.phrase(rng, script, 6, rng.choice(("upper", "title", "lower")))
        if motto := set_line(tokens, style, min(1.2 * extent.w, width)):
            gap = round(small * rng.triangular(0, 0.8, 0.1)) + 1
            y = extent.bottom + gap if rng.random() < 0.75 else extent.y - gap - motto.height
            x = round((extent.w - motto.width) * rng.choice((0, 0.5, 1)))
            parts.append(Part(motto, x, y, small))
    left, top, _, _ = bounds(parts)
    return [part._replace(x=part.x - left, y=part.y - top) for part in parts]


def bounds(parts: list[Part]) -> Box:
    left, top = min(p.x for p in parts), min(p.y for p in parts)
    right, bottom = max(p.x + p.line.width for p in parts), max(p.y + p.line.height for p in parts)
    return Box(left, top, right - left, bottom - top)


def paint_parts(canvas: Canvas, rng: Random, parts: list[Part], x: int, y: int) -> None:
    """Letter each part in a way of its own, and label the words."""
    for line, across, down, size, joined in parts:
        pad, first = round(size * 0.15) + 1, len(canvas.labels)
        box = Box(x + across, y + down, line.width, line.height)
        letter(canvas, rng, np.pad(line.mask, pad), box.inset(-pad), size)
        canvas.label(line, box.x, box.y)
        if joined:
            head, tail = canvas.labels[first - 1 : first + 1]
            points = np.concatenate([head.polygon, tail.polygon])
            corners = np.array(box_corners(*points.min(axis=0), *points.max(axis=0)))
            canvas.labels[first - 1 : first + 1] = [Label(corners, head.text + tail.text)]


def logo(rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    """A picture no larger than its content, which often touches its edges."""
    size, parts = 12 * 7 ** rng.random(), list[Part]()
    while not parts:
        parts = lockup(rng, resources, resources.fonts.script(rng), size, 0.7 * width)
        size = size if parts else max(0.8 * size, 9)
    _, _, w, h = bounds(parts)
    emblem, gap = round(h * rng.uniform(0.6, 1)), round(size * rng.uniform(0.08, 0.5))
    lead = (emblem + gap) * (rng.random() < 0.5)
    reach = rng.choice((0, 0.15, 0.15, 1))
    left, top, right, bottom = (round(rng.uniform(0, reach * size)) for _ in range(4))
    canvas = Canvas(_ground(rng, resources, left + lead + w + right, top + h + bottom))
    if lead:
        clutter.icon(
            canvas, rng, resources.fonts, left, top + (h - emblem) // 2, emblem, any_colour(rng)
        )
    if min(left, top, right, bottom) > 1 and rng.random() < 0.4:
        canvas.rectangle(canvas.box, any_colour(rng), 1)
    paint_parts(canvas, rng, parts, left + lead, top)
    wear.publish(canvas, rng, 2 if size < 30 and rng.random() < 0.6 else 1)
    return canvas


def _ground(rng: Random, resources: Resources, width: int, height: int) -> np.ndarray:
    luck, colour = rng.random(), any_colour(rng)
    if luck < 0.6:
        return flat(width, height, grey(255) if luck < 0.35 else colour)
    if luck < 0.85:
        return gradient(rng, width, height, colour, mix(colour, any_colour(rng), 0.4))
    return background(rng, resources.patches, width, height)
