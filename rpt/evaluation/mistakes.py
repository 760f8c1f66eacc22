"""Pictures of what a detector got right and wrong, the worst first."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from rpt.evaluation.measures import judge
from rpt.evaluation.scoring import Case
from rpt_runtime.detections import GREEN, draw_outlines
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import read_picture

HIT, MISS, FALSE_ALARM, IGNORED = GREEN, (255, 30, 30), (40, 110, 255), (160, 160, 160)


def check_empty(folder: Path) -> None:
    """The ranks in the names change from run to run, so two runs may not share a folder."""
    if folder.exists() and any(not each.name.startswith(".") for each in folder.iterdir()):
        raise InputError(folder, "is not empty; choose another folder for --draw")


def draw_mistakes(cases: Sequence[Case], folder: Path) -> None:
    """Write ``RANK-NAME.jpg`` for each picture, ranked by its misses and false alarms."""
    drawings = []
    for case in cases:
        if case.picture is None:
            raise InputError(folder, "--draw needs the pictures, and was given only their labels")
        verdict = judge(case.words, case.found)
        hit = np.isin(np.arange(len(case.found)), list(verdict.pairs.values()))
        missed = [w for i, w in enumerate(case.words) if not w.ignored and i not in verdict.pairs]
        outlines = {
            IGNORED: [word.polygon for word in case.words if word.ignored],
            HIT: [case.found[i] for i in np.flatnonzero(hit)],
            FALSE_ALARM: [case.found[i] for i in np.flatnonzero(verdict.kept & ~hit)],
            MISS: [word.polygon for word in missed],
        }
        drawings.append((len(missed) + len(outlines[FALSE_ALARM]), case.picture, outlines))
    folder.mkdir(parents=True, exist_ok=True)
    drawings.sort(key=lambda each: -each[0])
    for rank, (_, picture, outlines) in enumerate(drawings, 1):
        canvas = read_picture(picture).copy()
        for colour, polygons in outlines.items():
            draw_outlines(canvas, polygons, colour)
        name = f"{rank:0{len(str(len(drawings)))}}-{picture.stem}.jpg"
        Image.fromarray(canvas).save(folder / name, quality=90, subsampling=0)
