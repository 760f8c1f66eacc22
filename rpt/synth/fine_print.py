"""Pages shrunk until their words are 2 to 6 px high."""

from __future__ import annotations

from dataclasses import replace
from random import Random

from rpt.synth import documents, screens, wear
from rpt.synth.canvas import Box, Canvas, flat, grey
from rpt.synth.page import Page, body_style, flow, heading, paragraph
from rpt.synth.resources import Resources

OVERSAMPLING = 2


def fine_print(rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    size, luck = rng.uniform(2.4, 6) * OVERSAMPLING, rng.random()
    # A full page of the smallest print would hold several thousand words.
    scale = OVERSAMPLING * (1 if luck < 0.3 else min(0.42 + size / 24, 0.9))
    w, h = (round(side * scale / OVERSAMPLING) * OVERSAMPLING for side in (width, height))
    if luck < 0.3:
        canvas = _sparse(rng, resources, w, h, size)
    elif luck < 0.55:
        canvas = screens.lay_out(rng, resources, w, h, size).canvas
    else:
        canvas = documents.lay_out(
            rng.choice(list(documents.LAYOUTS)), rng, resources, w, h, size
        ).canvas
    canvas.resize(w // OVERSAMPLING, h // OVERSAMPLING)
    if rng.random() < 0.3:
        canvas.image = wear.grain(canvas.image, rng, rng.uniform(0.5, 3))
    return canvas


def _sparse(rng: Random, resources: Resources, width: int, height: int, size: float) -> Canvas:
    """A few tiny lines, and perhaps some ordinary ones, on an empty page."""
    paper, ink = grey(rng.uniform(225, 255)), grey(rng.uniform(0, 50))
    paper, ink = (ink, paper) if rng.random() < 0.2 else (paper, ink)
    body = body_style(rng, resources, rng.choice(("sans", "serif")), size, "smooth")
    page = Page(Canvas(flat(width, height, paper)), rng, resources, body, paper, ink)
    for band in page.rows(page.canvas.box, height // rng.randint(3, 7) / body.size - 1):
        w = round(width * rng.uniform(0.15, 0.9))
        box = Box(rng.randint(0, width - w), band.y, w, band.h).inset(6)
        if rng.random() < 0.25:
            normal = replace(page, body=replace(body, size=rng.uniform(9, 20) * OVERSAMPLING))
            flow(normal, box, [(heading, 1.5, 3), (paragraph, 2, 6)])
        elif rng.random() < 0.85:
            h = min(round(body.size * rng.uniform(1.5, 7)), box.h)
            paragraph(page, box._replace(y=box.y + rng.randint(0, box.h - h), h=h))
    return page.canvas
