"""Sheets of training crops with their targets, to check labels and augmentation by eye."""

from __future__ import annotations

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from rpt.data.batches import Batches
from rpt_runtime.detections import GREEN
from rpt_runtime.files import atomic

SHEETS = 4
_IGNORED = (255, 30, 30)


def draw_batches(batches: Batches, folder: Path) -> None:
    """Words' cores are green, and what the loss disregards is red."""
    for step in range(SHEETS):
        batch = {name: value.numpy() for name, value in batches[step].items()}
        count, size = batch["pixels"].shape[:2]
        across = math.ceil(math.sqrt(count))
        sheet = Image.new("RGB", (across * size, math.ceil(count / across) * size))
        for i, crop in enumerate(batch["pixels"]):
            for where, colour in (
                (batch["region"][i] > 0, GREEN),
                (batch["mask"][i] == 0, _IGNORED),
            ):
                tinted = cv2.resize(where.view(np.uint8), (size, size)) > 0
                crop[tinted] = 0.55 * crop[tinted] + 0.45 * np.array(colour)
            sheet.paste(Image.fromarray(crop), (i % across * size, i // across * size))
        with atomic(folder / f"batch-{step + 1}.jpg") as draft:
            sheet.save(draft, quality=90)
