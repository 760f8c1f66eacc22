"""Articles, forms, tables and receipts, fresh from the printer or the worse for a scanner."""

from __future__ import annotations

from dataclasses import replace
from random import Random

import cv2
import numpy as np

from rpt.data.words import box_corners
from rpt.synth import clutter, wear
from rpt.synth.canvas import Box, Canvas, Label, any_colour, flat, grey, mix, project, shift, warp
from rpt.synth.corpus import SHAPED, brief, figure_or_letter, number, price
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
    separator,
    table,
    typed,
)
from rpt.synth.resources import Resources
from rpt.synth.typeset import ON_PAPER, ON_SCREEN, Raster, set_line, stack


def fields(page: Page, box: Box) -> None:
    """Captions, each with its answer typed or written on a line or in a box."""
    rng, canvas, size = page.rng, page.canvas, page.body.size
    hand, boxed = rng.random() < 0.4, rng.random() < 0.3
    answer = (
        page.style("hand", rng.uniform(1.15, 1.8))
        if hand
        else typed(rng, page.style(rng.choice(("mono", "mono", "sans"))))
    )
    pen = (20, 30, 130) if hand and rng.random() < 0.5 else page.ink
    case, fill_case = rng.choice(("title", "upper")), rng.choice(("title", "lower", "upper"))
    for row in page.rows(box, rng.uniform(2, 2.7) if hand else rng.uniform(1.5, 2.6)):
        count = rng.randint(1, min(max(int(row.w / size / 15), 1), 4))
        for cell in columns(
            row, [rng.uniform(1, 2) for _ in range(count)], 0 if boxed else round(size)
        ):
            if boxed:
                canvas.rectangle(cell._replace(w=cell.w + 1, h=cell.h + 1), page.ink, 1)
                cell = cell.inset(2)
            caption = page.phrase(3, case)
            if page.body.script not in SHAPED:
                caption = rng.choice(
                    ([*caption[:-1], caption[-1] + ":"],) * 5 + (caption, [*caption, ":"])
                )
            done = canvas.write(caption, page.body, cell._replace(w=cell.w * 2 // 3), page.ink)
            start = (done.right if done else cell.x) + round(size * 0.5)
            x = start + round(size * rng.uniform(0.1, 2.5))
            tokens = rng.choices(
                (page.phrase(4, fill_case), [number(rng)], [brief(rng)]), (5, 2, 1)
            )[0]
            line = set_line(tokens, answer, cell.right - x) if rng.random() < 0.85 else None
            baseline = round(cell.y + cell.h / 2 + 0.35 * size)
            if line:
                canvas.place(line, x, round(baseline - line.baseline) - rng.randint(0, 1), pen)
            if not boxed and rng.random() < 0.8:
                canvas.rectangle(
                    Box(start, baseline + rng.randint(0, 2), cell.right - start, 1), page.ink
                )


def check_boxes(page: Page, box: Box) -> None:
    rng, canvas, side = page.rng, page.canvas, round(page.body.size * 0.9)
    count, indent = max(int(box.w / page.body.size / rng.uniform(8, 16)), 1), round(side * 1.6)
    blanks, answer = rng.random() < 0.35, page.style(rng.choice(("mono", "hand")))
    indent *= 1 + blanks
    for row in page.rows(box, rng.uniform(1.4, 2.1)):
        for cell in columns(row, [1] * count, side):
            x, y = cell.x, cell.y + (cell.h - side) // 2
            if blanks:  # a short line, on which the answer is one character
                blank = cell._replace(w=min(indent - side // 2, cell.w))
                if rng.random() < 0.5:
                    mark = rng.choice(("X", "x", figure_or_letter(rng)))
                    canvas.write([mark], answer, blank, page.ink, rng.random())
                canvas.rectangle(Box(x, y + side, blank.w, 1), page.ink)
            else:
                _check_box(page, x, y, side)
            canvas.write(
                page.phrase(3),
                page.body,
                Box(x + indent, cell.y, cell.w - indent, cell.h),
                page.ink,
            )


def _check_box(page: Page, x: int, y: int, side: int) -> None:
    page.canvas.rectangle(Box(x, y, side, side), page.ink, 1)
    if page.rng.random() < 0.3:
        tick = np.array([(x, y + side // 2), (x + side // 2, y + side - 1), (x + side, y - 1)])
        cv2.polylines(page.canvas.image, [tick], False, page.ink)


def purchases(page: Page, box: Box) -> None:
    rng, canvas = page.rng, page.canvas
    case, counted = rng.choice(("upper", "upper", "title")), rng.random() < 0.5
    for row in page.rows(box, rng.uniform(1.15, 1.6)):
        name, count, cost = columns(row, (6, 1, 3), round(page.body.size * 0.7))
        canvas.write(
            page.phrase(4, case) + [":"] * (rng.random() < 0.15), page.body, name, page.ink
        )
        if counted:
            canvas.write([str(rng.randint(1, 9))], page.body, count, page.ink, 1)
        canvas.write([price(rng)], page.body, cost, page.ink, 1)


def shop_details(page: Page, box: Box) -> None:
    for row in page.rows(box, page.rng.uniform(1.15, 1.5)):
        tokens = [*page.phrase(4, page.rng.choice(("upper", "title"))), number(page.rng)]
        page.canvas.write(tokens, page.body, row, page.ink, 0.5)


def _marks(page: Page, box: Box) -> None:
    """Page numbers, initials and the like, with nothing near them."""
    for cell in columns(box, [1] * page.rng.randint(1, 3), round(page.body.size)):
        mark = page.rng.choice((brief, figure_or_letter))(page.rng)
        page.canvas.write([mark], page.body, cell, page.ink, page.rng.random())


def _stamp(page: Page, box: Box) -> None:
    """A rubber stamp or a note by hand, set askew."""
    rng, hand = page.rng, page.rng.random() < 0.55
    style = page.style("hand" if hand else "sans", rng.uniform(1.1, 2.3), not hand)
    tokens = (page.phrase(3, "title" if hand else "upper") for _ in range(rng.randint(1, 3)))
    lines = [line for each in tokens if (line := set_line(each, style, 0.7 * box.w))]
    if not lines:
        return
    block, pad = stack(lines, round(style.size * 0.3), 0.5), round(style.size * 0.4)
    mask = np.pad(block.mask, pad)
    h, w = mask.shape
    if not hand and rng.random() < 0.6:
        cv2.rectangle(mask, (1, 1), (w - 2, h - 2), (255,), 2)
    matrix = wear.pose(rng.gauss(0, 9))
    frame = project(np.array(box_corners(0, 0, w, h)), matrix)
    matrix = shift(*-frame.min(axis=0)) @ matrix
    w, h = (int(side) + 1 for side in np.ptp(frame, axis=0))
    if w > box.w or h > box.h:
        return
    mask = warp(mask, matrix, w, h, grey(0))
    mask = wear.wobble(mask, rng, 0.03 * style.size) if hand else wear.blot(mask, rng)
    x = box.x + rng.randint(0, box.w - w)
    page.canvas.paint(mask, x, box.y, page.accent())
    page.canvas.labels += map(
        Label, project(block.quads + pad, shift(x, box.y) @ matrix), block.texts
    )


def _barcode(page: Page, box: Box) -> None:
    clutter.barcode(page.canvas, page.rng, box, page.ink)


# A block listed several times is drawn that much more often.
LAYOUTS: dict[str, list[tuple[Block, float, float]]] = {
    "article": [
        *[(paragraph, 5, 16)] * 6, *[(heading, 1.6, 3.6)] * 3,
        (listing, 4, 9), (figure, 6, 12), (table, 5, 10), (separator, 0.6, 1), (_marks, 2, 5),
    ],
    "form": [
        *[(fields, 4, 13)] * 5, *[(heading, 1.5, 2.8), (paragraph, 2.5, 7)] * 2,
        (check_boxes, 2.2, 6), (table, 5, 10), (separator, 0.6, 1), (_marks, 2, 6),
        (_stamp, 5, 9),
    ],
    "table": [*[(table, 8, 26)] * 4, (heading, 1.5, 2.8), (paragraph, 1.5, 4), (figure, 6, 10)],
    "receipt": [
        *[(purchases, 3, 9), (separator, 0.7, 1)] * 4, *[(shop_details, 2, 5)] * 3,
        (heading, 1.6, 2.6), (_barcode, 2, 4),
    ],
}  # fmt: skip


def lay_out(
    kind: str,
    rng: Random,
    resources: Resources,
    width: int,
    height: int,
    size: float,
    padding: tuple[float, float] = ON_PAPER,
) -> Page:
    """A clean page of one of the ``LAYOUTS`` with body text of ``size``."""
    paper = rng.choice(
        (grey(255), grey(rng.uniform(225, 255)), mix(grey(250), any_colour(rng), 0.15))
    )
    ink = rng.choice((grey(0), grey(rng.uniform(0, 60)), mix(grey(0), any_colour(rng), 0.25)))
    receipt = kind == "receipt"
    roles = (38, 4, 58, 0) if receipt else (35, 35, 26, 4 * (size > 11))
    role = rng.choices(("sans", "serif", "mono", "hand"), roles)[0]
    raster: Raster = "dots" if receipt and size > 14 and rng.random() < 0.35 else "smooth"
    body = replace(body_style(rng, resources, role, size, raster), padding=padding)
    if receipt and size > 12:
        body = replace(body, stretch=rng.uniform(0.7, 1.05))
    body = body if receipt else typed(rng, body)
    canvas = Canvas(flat(width, height, paper))
    page = Page(canvas, rng, resources, body, paper, ink, not receipt and rng.random() < 0.25)
    box = canvas.box.inset(rng.uniform(4, 30))
    if rng.random() < 0.25:
        box = _margin(page, box)
    most = width / size / (22 if receipt else 16 if kind == "article" else 45)
    count = max(round(most), 1) if receipt else rng.randint(1, min(max(int(most), 1), 3))
    if not receipt and rng.random() < 0.4:
        top = min(round(size * rng.uniform(2, 4.5)), 56)
        heading(page, box._replace(h=top))
        box = Box(box.x, box.y + top + 3, box.w, box.h - top - 3)
    gutter = round(size * rng.uniform(1.2, 3))
    for column in columns(box, [1] * count, gutter):
        flow(page, column, LAYOUTS[kind])
        if count > 1 and rng.random() < 0.3:
            canvas.rectangle(Box(column.right + gutter // 2, column.y, 1, column.h), ink)
    return page


def _margin(page: Page, box: Box) -> Box:
    """Put punch holes or turned text down one side, and return what is left of the box."""
    rng, side = page.rng, round(page.body.size * 2.4) + 8
    x, rest = rng.choice(((box.x, box.x + side), (box.right - side + 6, box.x)))
    if rng.random() < 0.3:
        for y in (box.y + box.h // 4, box.y + 3 * box.h // 4):
            cv2.circle(page.canvas.image, (x + side // 3, y), side // 3, grey(20), -1, cv2.LINE_AA)
    else:
        tokens = rng.choice((page.phrase(7), [str(rng.randrange(10**7, 10**10))]))
        if line := set_line(tokens, page.style(scale=rng.uniform(1, 1.6)), box.h - 4):
            y = box.y + rng.randint(0, max(box.h - line.width, 0))
            page.canvas.place(line, x, y, page.ink, rng.choice((1, 3)))
    return Box(rest, box.y, box.w - side, box.h)


def document(kind: str, rng: Random, resources: Resources, width: int, height: int) -> Canvas:
    size = rng.triangular(7, 19, 11) if rng.random() < 0.85 else rng.uniform(18, 36)
    size = max(size, rng.uniform(10, 22)) if kind == "receipt" else size
    luck = rng.random()
    if luck < 0.2:  # never printed
        return lay_out(kind, rng, resources, width, height, size, ON_SCREEN).canvas
    faxed = luck < 0.58
    # An archive's black-and-white scans are often reduced, which turns broken strokes grey.
    zoom = rng.uniform(1.4, 2) if faxed and (size < 11 or rng.random() < 0.4) else 1
    page = lay_out(kind, rng, resources, round(width * zoom), round(height * zoom), size * zoom)
    canvas = page.canvas
    if rng.random() < 0.3:
        canvas.image = wear.wobble(canvas.image, rng, size * zoom * rng.uniform(0.01, 0.035))
    if kind != "receipt" and rng.random() < 0.2:
        wear.halftone(canvas, rng, size * zoom)
    if rng.random() < 0.15:
        clutter.wires(canvas, rng)
    if faxed and not page.colourful and page.body.raster != "dots":
        wear.skew(canvas, rng, page.paper, 0.9)
        canvas.image = wear.fax(canvas.image, rng, size * zoom)
        crude = (cv2.INTER_LINEAR, cv2.INTER_NEAREST_EXACT) if size > 9.5 else ()
        canvas.resize(width, height, rng.choice((cv2.INTER_AREA, cv2.INTER_AREA, *crude)))
        return canvas
    canvas.resize(width, height)
    if kind == "receipt" and rng.random() < 0.6:
        canvas.image = wear.fade(canvas.image, rng, page.paper)
    elif rng.random() < 0.4:  # a copier's extra contrast thickens the strokes
        canvas.image = cv2.addWeighted(canvas.image, 1.6, canvas.image, 0, -0.6 * max(page.paper))
    if rng.random() < 0.2:
        wear.stain(canvas, rng)
    if luck > 0.82:  # photographed
        wear.skew(canvas, rng, any_colour(rng), 4, 0.2)
        canvas.image = wear.shade(canvas.image, rng, 0.6)
    elif size > 9:
        wear.skew(canvas, rng, rng.choice((page.paper, page.paper, grey(30))), 0.8)
    if size > 11 and rng.random() < 0.4:
        scale = rng.uniform(9 / size, 0.9)
        canvas.image = wear.coarsen(canvas.image, scale, scale)
    canvas.image = wear.grain(canvas.image, rng, rng.uniform(1, 8), rng.choice((0, 0, 2)))
    return canvas
