"""A canvas with a house style, and the blocks that documents and screens share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from rpt.synth import clutter
from rpt.synth.backgrounds import background
from rpt.synth.canvas import Box, Canvas, Colour, contrasting, luminance, mix
from rpt.synth.corpus import CJK, SHAPED, brief, figure_or_letter, measure, number, price
from rpt.synth.resources import Resources
from rpt.synth.typeset import Raster, Style, set_line


@dataclass(frozen=True)
class Page:
    canvas: Canvas
    rng: Random
    resources: Resources
    body: Style
    paper: Colour
    ink: Colour
    colourful: bool = False

    def style(self, role: str = "sans", scale: float = 1, bold: bool = False) -> Style:
        """The body's style in another face and size."""
        rng, body = self.rng, self.body
        face = self.resources.fonts.pick(rng, body.script, role, bold, rng.random() < 0.08)
        return replace(body, face=face, size=body.size * scale, space=_space(rng, face.role))

    def phrase(self, most: int, case: str = "title") -> list[str]:
        return self.resources.corpus.phrase(
            self.rng, self.body.script, self.rng.randint(1, most), case
        )

    def prose(self, upper: bool = False) -> Iterator[str]:
        return self.resources.corpus.prose(self.rng, self.body.script, upper)

    def accent(self) -> Colour:
        return contrasting(self.rng, luminance(self.paper), 105) if self.colourful else self.ink

    def rows(self, box: Box, pitch: float) -> list[Box]:
        """Cut a box into rows ``pitch`` font sizes high."""
        step = max(round(self.body.size * pitch), 2)
        return [Box(box.x, y, box.w, step) for y in range(box.y, box.bottom - step + 1, step)]


Block = Callable[[Page, Box], None]


def _space(rng: Random, role: str) -> float:
    return rng.uniform(0.55, 0.9) if role == "mono" else rng.uniform(0.14, 0.38)


def body_style(rng: Random, resources: Resources, role: str, size: float, raster: Raster) -> Style:
    script = resources.fonts.script(rng)
    face = resources.fonts.pick(rng, script, role, rng.random() < 0.12, rng.random() < 0.06)
    size *= 1.15 if script in CJK + SHAPED or face.role == "hand" else 1
    stretch = rng.choice((1, 1, rng.uniform(0.85, 1.12)))
    tracking = rng.choice((0, 0, 0, rng.uniform(-0.03, 0.1)))
    return Style(face, size, script, stretch, tracking, _space(rng, face.role), raster)


def typed(rng: Random, style: Style) -> Style:
    """Most monospaced print on paper comes from a typewriter, whose letters stand far apart."""
    if style.face.role != "mono" or style.script != "latin" or rng.random() < 0.3:
        return style
    return replace(style, tracking=rng.triangular(-0.04, 0.14, 0.02), typist=rng)


def columns(box: Box, shares: Sequence[float], gap: int = 0) -> list[Box]:
    unit, x, boxes = (box.w - gap * (len(shares) - 1)) / sum(shares), box.x, []
    for share in shares:
        boxes.append(Box(x, box.y, int(share * unit), box.h))
        x = boxes[-1].right + gap
    return boxes


def flow(page: Page, box: Box, blocks: Sequence[tuple[Block, float, float]]) -> None:
    """Fill a box from the top with blocks, each given with its least and most font sizes high."""
    y, rng, size = box.y, page.rng, page.body.size
    while box.bottom - y > 1.5 * size and box.w > 3 * size:
        block, least, most = rng.choice(blocks)
        height = min(round(size * rng.uniform(least, most)), box.bottom - y)
        block(page, Box(box.x, y, box.w, height))
        y += height + round(size * rng.uniform(0.2, 1.1)) + 1


def heading(page: Page, box: Box) -> None:
    rng, role = page.rng, page.rng.choice(("sans", "sans", "serif", "display"))
    style = page.style(role, box.h / page.body.size / 1.3, rng.random() < 0.8)
    if rng.random() < 0.15 and style.script not in SHAPED:
        style = replace(style, tracking=rng.uniform(0.08, 0.4))
    tokens, ink = page.phrase(6, rng.choice(("title", "upper"))), page.accent()
    done = page.canvas.write(tokens, style, box, ink, rng.choice((0, 0, 0.5)))
    if done and rng.random() < 0.25:
        page.canvas.rectangle(
            Box(done.x, done.bottom, rng.choice((done.w, box.right - done.x)), 1), ink
        )


def paragraph(page: Page, box: Box) -> None:
    rng, canvas, style_role = page.rng, page.canvas, page.body.face.role
    style = (
        page.body
        if rng.random() < 0.8
        else page.style(style_role, rng.uniform(0.9, 1.2), rng.random() < 0.4)
    )
    leading = style.size * rng.choice(
        (rng.uniform(1, 1.2), rng.uniform(1.15, 1.5), rng.uniform(1.2, 2))
    )
    words, align = page.prose(rng.random() < 0.08), rng.choice((0, 0, 0, 0, 0, 0, 0.5, 1))
    underlined, loose = rng.choice((0, 0, 0, 0.25)), rng.choice((0, 0, 0.3))
    baseline, floor = box.y + 0.8 * style.size, box.y
    while baseline < box.bottom:
        width = box.w * (rng.uniform(0.3, 0.9) if rng.random() < 0.12 else 1)
        line = set_line(words, replace(style, space=style.space + rng.uniform(0, loose)), width)
        if line:
            y = max(round(baseline - line.baseline), floor)
            if y + line.height > box.bottom + 1:
                break
            x = round(box.x + (box.w - line.width) * align)
            baseline, floor = y + line.baseline, y + line.height
            if canvas.place(line, x, y, page.ink) and rng.random() < underlined:
                canvas.rectangle(Box(x, round(baseline) + 1, line.width, 1), page.ink)
        baseline += leading


def listing(page: Page, box: Box) -> None:
    """Items behind bullets, numbers or icons, some with dotted leaders to a number."""
    rng, canvas, size = page.rng, page.canvas, page.body.size
    mark, leaders, ink = (
        rng.randrange(3),
        rng.random() < 0.25,
        rng.choice((page.ink, page.accent())),
    )
    indent, inset = round(size * 2), round(size * rng.uniform(0, 1))
    side = round(size * (1.15 if mark else 0.4))
    for i, row in enumerate(page.rows(box, rng.uniform(1.3, 2.3)), 1):
        top = row.y + (row.h - side) // 2
        if mark == 2 and not page.colourful:
            canvas.write([f"{i}."], page.body, row._replace(w=indent - 3), page.ink)
        elif mark == 0:
            clutter.bullet(canvas, rng, row.x + inset, top, side, ink)
        else:
            clutter.icon(canvas, rng, page.resources.fonts, row.x, top, side, ink)
        rest = Box(row.x + indent, row.y, row.w - indent * (3 if leaders else 1), row.h)
        done = canvas.write(page.phrase(6, rng.choice(("title", "lower"))), page.body, rest, ink)
        if done and leaders:
            start = done.right + round(size / 2)
            clutter.rule(
                canvas, rng, start, done.bottom - 2, rest.right - start, page.ink, size * 0.7
            )
            canvas.write([str(rng.randint(1, 300))], page.body, row, page.ink, 1)


def table(page: Page, box: Box) -> None:
    rng, canvas, size = page.rng, page.canvas, page.body.size
    count = int(min(max(box.w / size / rng.uniform(4.5, 9), 2), 14))
    shares = [rng.uniform(1, 2.4), *(rng.uniform(0.7, 1.3) for _ in range(count - 1))]
    kinds = (None, price, number, measure, brief, figure_or_letter)
    scores = rng.random() < 0.3  # such a table has a character or two in a cell, or nothing
    contents = [None, *rng.choices(kinds[-2:] if scores else kinds, k=count - 1)]
    fills = rng.choices((1, 0.9, 0.25), (1, 1, 2) if scores else (3, 3, 1), k=count)
    aligns = [0, *rng.choices((0, 0.5, 1), k=count - 1)]
    grid, zebra, inverse = rng.randrange(4), rng.random() < 0.3, rng.random() < 0.4
    lines, bold = mix(page.ink, page.paper, rng.choice((0, 0, 0.6))), page.style(bold=True)
    pad, rule = round(size * rng.uniform(0.05, 0.5)) + 1, 1 + (size > 14 and rng.random() < 0.4)
    for i, row in enumerate(page.rows(box, rng.uniform(1.15, 2.3))):
        ink = page.paper if inverse and i == 0 else page.ink
        if inverse and i == 0:
            canvas.rectangle(row, page.accent())
        elif zebra and i % 2 == 0:
            canvas.rectangle(row, mix(page.paper, page.ink, 0.14))
        cells = zip(columns(row, shares), contents, aligns, fills, strict=True)
        for cell, content, align, fill in cells:
            if grid == 2:
                canvas.rectangle(cell._replace(w=cell.w + 1, h=cell.h + 1), lines, 1)
            elif grid == 3:
                canvas.rectangle(cell._replace(w=rule), lines)
            if i == 0 or rng.random() < fill:
                tokens = [content(rng)] if i and content else page.phrase(3)
                inner = Box(cell.x + pad, cell.y + 1, cell.w - 2 * pad, cell.h - 1)
                canvas.write(tokens, page.body if i else bold, inner, ink, align)
        if grid == 1 or i == 0:
            canvas.rectangle(Box(row.x, row.bottom, row.w, 1), lines)


def photo(page: Page, box: Box) -> None:
    target = page.canvas.image[page.canvas.window(box)]
    if target.size:
        target[:] = background(page.rng, page.resources.patches, target.shape[1], target.shape[0])


def figure(page: Page, box: Box) -> None:
    """A chart, code or photo, with text beside it if there is room."""
    rng = page.rng
    if box.w > 24 * page.body.size:
        box, beside = columns(box, (1, rng.uniform(0.8, 2)), round(page.body.size))[
            :: rng.choice((1, -1))
        ]
        paragraph(page, beside)
    if rng.random() < 0.4:
        photo(page, box)
    else:
        rng.choice((clutter.chart, clutter.chart, clutter.barcode))(page.canvas, rng, box, page.ink)


def separator(page: Page, box: Box) -> None:
    clutter.rule(page.canvas, page.rng, box.x, box.y + box.h // 2, box.w, page.ink, page.body.size)
