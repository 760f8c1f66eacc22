"""Does an exported model give the same maps as its source?"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rpt_runtime.backends.protocol import Backend, Maps
from rpt_runtime.errors import RptError
from rpt_runtime.pictures import Pixels

# The largest difference allowed at any pixel in fp32. Rounding moves a few pixels on a word's
# edge by much more, so the other precisions are held to a root mean square over the text.
LIMITS = {"fp32": 1e-3, "fp16": 0.01, "int8": 0.12}
# Background pixels added to the mean, so that one doubtful speck cannot fail an export.
_STEADYING = 200


class ParityError(RptError):
    """The export does not compute what its source does."""


def compare(exported: Backend, expected: Iterable[tuple[Pixels, Maps]], precision: str) -> float:
    """Return the worst difference, or raise `ParityError` if it is past the limit."""
    worst = 0.0
    for batch, theirs in expected:
        ours = exported(batch)
        place = f"on {exported.name} at batch x height x width {batch.shape[:3]}"
        if {k: v.shape for k, v in ours.items()} != {k: v.shape for k, v in theirs.items()}:
            raise ParityError(f"the export gives other maps than its source {place}")
        for name in theirs:
            difference = _difference(name, ours, theirs, precision)
            if not difference <= LIMITS[precision]:
                raise ParityError(
                    f"the export's {name} map differs from its source's by {difference:.3g} "
                    f"(limit {LIMITS[precision]}) {place}; no file was written"
                )
            worst = max(worst, difference)
    return worst


def _difference(name: str, ours: Maps, theirs: Maps, precision: str) -> float:
    error = np.abs(ours[name] - theirs[name])
    if precision == "fp32":
        return float(error.max())
    if name == "log_distance":  # it means something only on text
        step = theirs["probability"].shape[2] // error.shape[2]
        weight = theirs["probability"][..., ::step, ::step]
    else:
        weight = np.maximum(ours[name], theirs[name])
    return float(np.sqrt((weight * error**2).sum() / (weight.sum() + _STEADYING)))
