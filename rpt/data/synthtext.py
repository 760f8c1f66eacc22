"""SynthText's layout (Gupta et al. 2016): ``gt.mat`` beside the folders of pictures."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from rpt.data.official import load_matrices
from rpt.data.words import Word, checked_word
from rpt_runtime.errors import InputError, blaming


def read_synthtext(index: Path) -> list[tuple[Path, list[Word]]]:
    with (
        blaming(index, "not SynthText's gt.mat, with imnames and wordBB"),
        index.open("rb") as file,
    ):
        names, all_boxes = load_matrices(str(index), file, "imnames", "wordBB")
        pictures = []
        for name, boxes in zip(names.flat, all_boxes.flat, strict=True):
            path = index.parent / str(name.item())
            if not path.is_file():
                raise InputError(path, f"is listed in {index.name}, but is not there")
            # [2, 4, words], but MATLAB drops the last axis of a picture with one word.
            quads = np.atleast_3d(boxes).T if boxes.size else np.empty((0, 4, 2))
            if quads.shape[1:] != (4, 2):
                raise InputError(index, f"wordBB of {path.name} is not 2 x 4 x words")
            pictures.append((path, [checked_word(f"{index}, {path.name}", q, "") for q in quads]))
    return pictures
