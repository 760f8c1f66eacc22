"""All that `Detector` knows of a network."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rpt_runtime.decoding.picture import Pixels
from rpt_runtime.settings import Settings

# Each is [B, 1, h, w]. "probability" is always there; others, such as "score", may be.
Maps = dict[str, NDArray[np.float32]]


class Backend(Protocol):
    name: str
    settings: Settings

    def __call__(self, batch: Pixels) -> Maps:
        """Run RGB pixels [B, H, W, 3]. Threads may share what `open_backend` returns."""
        ...
