"""Screenshots and web banners."""

from __future__ import annotations

from dataclasses import replace
from random import Random

import cv2
import numpy as np

from rpt.synth import clutter, wear
from rpt.synth.canvas import (
    Box,
    Canvas,
    Colour,
    any_colour,
    contrasting,
    flat,
    grey,
    luminance,
    mix,
)
from rpt.synth.logos import Part, bounds, lockup, paint_parts, web_style
from rpt.synth.page import (
    Block,
    Page,
    body_style,
    columns,
    figure,
    flow,
    heading,
    listing,
    paragraph,
    photo,
    separator,
    table,
)
from rpt.synth.resources import Resources
from rpt.synth.textures import gradient
from rpt.synth.typeset import ON_SCREEN, Raster, set_line, stack


def _rounded(canvas: Canvas, box: Box, colour: Colour, radius: int) -> None:
    r = min(radius, box.w // 2, box.h // 2 - 1)
    canvas.rectangle(Box(box.x + r, box.y, box.w - 2 * r, box.h), colour)
    canvas.rectangle(Box(box.x, box.y + r, box.w, box.h - 2 * r), colour)
    for x in (box.x + r, box.right - r - 1):
        for y in (box.y + r, box.bottom - r - 1):
            cv2.circle(canvas.image, (x, y), max(r, 0), colour, cv2.FILLED)


def _repainted(page: Page, box: Box, shaded: bool = False) -> Page:
    """Give a box a colour of its own, and return the page with an ink to suit."""
    rng = page.rng
    paper = rng.choice((any_colour(rng), mix(page.paper, any_colour(rng), 0.15)))
    target = page.canvas.image[page.canvas.window(box)]
    if target.size:
        other = mix(paper, any_colour(rng), 0.2 * shaded)
        target[:] = gradient(rng, target.shape[1], target.shape[0], paper, other)
    return replace(page, paper=paper, ink=contrasting(rng, luminance(paper), 120))


def menu(page: Page, box: Box) -> None:
    """A row of links, tabs or buttons."""
    rng, canvas, size = page.rng, page.canvas, page.body.size
    buttons, icons, bars = rng.random() < 0.4, rng.random() < 0.35, rng.random() < 0.3
    page = page if buttons else _repainted(page, box, True)
    style, case = page.style(bold=rng.random() < 0.4), rng.choice(("title", "title", "upper"))
    pad, side, radius = (
        round(size * rng.uniform(0.5, 1.2)),
        round(size * 1.1),
        rng.choice((0, 3, 30)),
    )
    x, lead = box.x, round(size * 1.5) * icons
    while line := set_line(page.phrase(2, case), style, box.right - x - 2 * pad - lead):
        if line.height > box.h:
            break
        item, ink = Box(x, box.y, line.width + 2 * pad + lead, box.h), page.ink
        if buttons:
            colour = any_colour(rng)
            _rounded(canvas, item, colour, radius)
            ink = contrasting(rng, luminance(colour), 110)
        elif bars:
            canvas.rectangle(Box(item.right, box.y + box.h // 4, 1, box.h // 2), ink)
        if icons:
            clutter.icon(
                canvas, rng, page.resources.fonts, x + pad, box.y + (box.h - side) // 2, side, ink
            )
        canvas.place(line, x + pad + lead, box.y + (box.h - line.height) // 2, ink)
        x = item.right + (pad if buttons else 1)


def code(page: Page, box: Box) -> None:
    rng, size = page.rng, page.body.size
    page = _repainted(replace(page, body=replace(page.body, script="latin")), box)
    style, inks = page.style("mono"), [page.ink, page.accent(), page.accent()]
    numbered, first = rng.random() < 0.5, rng.randint(1, 200)
    for i, row in enumerate(page.rows(box.inset(2), rng.uniform(1.2, 1.6)), first):
        if numbered:
            page.canvas.write([str(i)], style, row._replace(w=round(2.2 * size)), page.ink, 1)
        x = row.x + round(size * (3.2 * numbered + 1.8 * rng.randint(0, 2)))
        for token in page.resources.corpus.code(rng):
            rest = Box(x, row.y, row.right - x, row.h)
            if not (done := page.canvas.write([token], style, rest, rng.choice(inks))):
                break
            x = done.right + round(size * 0.65)


def chat(page: Page, box: Box) -> None:
    rng, size, y = page.rng, page.body.size, box.y
    colours, pad, side = (
        (any_colour(rng), mix(page.paper, page.ink, 0.1)),
        round(size * 0.6),
        round(size * 2),
    )
    inks = [contrasting(rng, luminance(colour), 120) for colour in colours]
    while True:
        width, mine = (box.w - side - 3 * pad) * rng.uniform(0.5, 0.95), rng.randrange(2)
        lines = [set_line(page.prose(), page.body, width) for _ in range(rng.randint(1, 3))]
        if not any(lines):
            return
        block = stack([line for line in lines if line], round(size * 0.3), 0)
        w, h = block.width + 2 * pad, block.height + 2 * pad
        if y + h > box.bottom:
            return
        x = box.right - w if mine else box.x + side + pad
        _rounded(page.canvas, Box(x, y, w, h), colours[mine], pad)
        if not mine:
            clutter.icon(
                page.canvas, rng, page.resources.fonts, box.x, y, min(side, h), page.accent()
            )
        page.canvas.place(block, x + pad, y + pad, inks[mine])
        y += h + pad


def cards(page: Page, box: Box) -> None:
    """Thumbnails or large icons above their captions."""
    rng, size = page.rng, page.body.size
    top, photos = box.h // 2, rng.random() < 0.5
    for card in columns(box, [1] * max(int(box.w / size / rng.uniform(8, 16)), 1), round(size)):
        if photos:
            photo(page, card._replace(h=top))
        else:
            side = min(top, card.w, 48)
            clutter.icon(
                page.canvas,
                rng,
                page.resources.fonts,
                card.x,
                card.y + top - side,
                side,
                page.accent(),
            )
        paragraph(page, Box(card.x, card.y + top + 3, card.w, card.h - top - 3))


def advert(page: Page, box: Box) -> None:
    """Tightly stacked headlines and small print on a photo or a gradient."""
    rng, canvas, script = page.rng, page.canvas, page.body.script
    if on_photo := rng.random() < 0.45:
        photo(page, box)
        canvas.paint(
            np.full((box.h, box.w), rng.randint(0, 170), np.uint8), box.x, box.y, any_colour(rng)
        )
    else:
        page = _repainted(page, box, True)
    box = box.inset(rng.uniform(3, 10))
    if box.w > 2 * box.h > 0 and rng.random() < 0.7:
        box, beside = columns(box, (rng.uniform(1.2, 3), 1), 10)[:: rng.choice((1, -1))]
        if not on_photo:
            rng.choice((photo, paragraph, listing))(page, beside)
    y, align, gap = box.y, rng.choice((0, 0.5, 0.5, 1)), rng.uniform(0.05, 0.35)
    for _ in range(14):
        small = page.body.size * rng.uniform(1, 1.6)
        size = rng.choice((small, min(small * rng.uniform(1.5, 4.5), box.bottom - y, box.w / 4)))
        size = max(size, page.body.size * (1.2 if on_photo else 1))
        if size > 16 and rng.random() < 0.25:
            parts = lockup(rng, page.resources, script, size, box.w)
            if parts and y + (extent := bounds(parts)).h <= box.bottom:
                paint_parts(canvas, rng, parts, round(box.x + (box.w - extent.w) * align), y)
                y += extent.h + round(size * gap) + 1
            continue
        tokens = page.phrase(
            4 if size > 24 else 9, rng.choice(("upper", "upper", "title", "lower"))
        )
        style = (
            web_style(rng, page.resources, script, size)
            if size > 14
            else page.style("sans", size / page.body.size, rng.random() < 0.4)
        )
        line = set_line(tokens, style, box.w)
        if line is None or y + line.height > box.bottom:
            continue
        x = round(box.x + (box.w - line.width) * align)
        if on_photo or (size > 20 and rng.random() < 0.4):
            paint_parts(canvas, rng, [Part(line, 0, 0, size)], x, y)
        else:
            canvas.place(line, x, y, mix(page.accent(), page.paper, rng.choice((0, 0, 0, 0.4))))
        y += line.height + round(size * gap) + 1


BLOCKS: list[tuple[Block, float, float]] = [
    (menu, 1.8, 3), (menu, 1.8, 3), (menu, 1.8, 3), (heading, 1.6, 4), (heading, 1.6, 3),
    (paragraph, 3, 9), (paragraph, 3, 9), (listing, 5, 14), (listing, 5, 14), (table, 5, 14),
    (code, 7, 20), (chat, 8, 20), (cards, 7, 13), (advert, 6, 14), (figure, 6, 10),
    (separator, 0.6, 1),
]  # fmt: skip


def _blank(rng: Random, resources: Resources, width: int, height: int, size: float) -> Page:
    paper = rng.choices(
        (grey(255), grey(240), mix(grey(15), any_colour(rng), 0.15), any_colour(rng)), (4, 2, 4, 1)
    )[0]
    level = luminance(paper)
    ink = mix(grey(0 if level > 127 else 255), paper, rng.uniform(0, 0.4) * (abs(level - 127) > 80))
    rasters: tuple[Raster, ...] = ("smooth", "smooth", "hinted", "hinted", "aliased")
    body = body_style(
        rng, resources, rng.choice(["sans"] * 6 + ["serif"]), size, rng.choice(rasters)
    )
    # Letters that snap to whole pixels stand unevenly, and designers often set them close.
    uneven = body.raster != "smooth" and rng.random() < 0.3
    tracking = rng.uniform(-0.06, 0) if rng.random() < 0.2 else body.tracking
    body = replace(body, padding=ON_SCREEN, tracking=tracking, typist=rng if uneven else None)
    return Page(Canvas(flat(width, height, paper)), rng, resources, body, paper, ink, True)


def lay_out(rng: Random, resources: Resources, width: int, height: int, size: float) -> Page:
    """An application or a web page with body text of ``size``."""
    page = _blank(rng, resources, width, height, size)
    bar = round(size * rng.uniform(1.9, 3))
    menu(page, Box(0, 0, width, bar))
    layouts = [(1,), (1, 3), (1, 1), (2, 1), (1, 2.5, 1)][: 1 if width < 28 * size else 5]
    for pane in columns(Box(0, bar, width, height - bar), rng.choice(layouts)):
        flow(
            _repainted(page, pane) if rng.random() < 0.25 else page, pane.inset(size * 0.7), BLOCKS
        )
    return page


def screen(kind: str, rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    """A "screen", or a "banner" picture of several adverts."""
    zoom = rng.triangular(1.4, 3, 2) if rng.random() < (0.5 if kind == "banner" else 0.25) else 1
    w, h = round(width / zoom), round(height / zoom)
    size = rng.triangular(7, 16, 10) if zoom > 1 or rng.random() < 0.85 else rng.uniform(16, 26)
    if kind == "screen":
        canvas = lay_out(rng, resources, w, h, size).canvas
    else:
        page = _blank(rng, resources, w, h, size)
        canvas = page.canvas
        for column in columns(
            canvas.box, rng.choice(((1,), (1, 1), (1, 2))) if w > 450 else (1,), 2
        ):
            flow(page, column, [(advert, 6, 22)] * 6 + [(menu, 2, 3)])
    wear.publish(canvas, rng, zoom)
    return canvas
