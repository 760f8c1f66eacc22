"""SynthText's layout (Gupta et al. 2016): ``gt.mat`` beside the folders of pictures."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rpt.data.labels import Word, checked_word
from rpt_runtime.errors import InputError, blaming


def read_synthtext(index: Path) -> list[tuple[Path, list[Word]]]:
    if not find_spec("scipy"):
        raise InputError(index, "needs SciPy; in the checkout, run: pip install '.[papers]'")
    from scipy.io import loadmat

    with blaming(index, "not SynthText's gt.mat, with imnames and wordBB"):
        content = loadmat(index, variable_names=["imnames", "wordBB"])
        pictures = []
        for name, boxes in zip(content["imnames"].flat, content["wordBB"].flat, strict=True):
            path = index.parent / str(name.item())
            if not path.is_file():
                raise InputError(path, f"is listed in {index.name}, but is not there")
            # [2, 4, words], but MATLAB drops the last axis of a picture with one word.
            quads = np.atleast_3d(boxes).T if boxes.size else np.empty((0, 4, 2))
            if quads.shape[1:] != (4, 2):
                raise InputError(index, f"wordBB of {path.name} is not 2 x 4 x words")
            pictures.append((path, [checked_word(f"{index}, {path.name}", q, "") for q in quads]))
    return pictures
