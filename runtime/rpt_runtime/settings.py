"""The settings that travel inside every model file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from rpt_runtime.errors import InputError

FORMAT = 1
METADATA_KEY = "rpt"
DEVICES = r"auto|cpu|cuda(:[0-9]+)?"


def bounded(default: float, low: float, high: float) -> Any:
    """A numeric dataclass field that `check_fields` holds to ``low <= value <= high``."""
    return field(default=default, metadata={"bounds": (low, high)})


def one_of(*choices: str) -> Any:
    """A dataclass field that `check_fields` holds to these names. The first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


def check_fields(instance: Any) -> None:
    for each in fields(instance):
        value, wanted = getattr(instance, each.name), None
        if "bounds" in each.metadata:
            low, high = each.metadata["bounds"]
            whole = type(each.default) is int
            if type(value) not in ((int,) if whole else (int, float)) or not low <= value <= high:
                wanted = f"{'a whole number' if whole else 'a number'} from {low} to {high}"
        elif "choices" in each.metadata and value not in each.metadata["choices"]:
            wanted = " or ".join(each.metadata["choices"])
        elif type(each.default) is bool and type(value) is not bool:
            wanted = "true or false"
        if wanted:
            raise ValueError(f"{each.name} must be {wanted}, not {value!r}")


@dataclass(frozen=True)
class Settings:
    """How a picture is fitted to the network, and how its maps become polygons."""

    # The network's input sides are multiples of this.
    stride: int = bounded(32, 1, 256)
    # The sides that the network takes. Smaller pictures are padded, and larger ones tiled.
    min_side: int = bounded(1, 1, 4096)
    max_side: int = bounded(65536, 512, 65536)
    # A larger picture is reduced to this many pixels for the first look.
    pixels: int = bounded(1_000_000, 1024, 16_000_000)
    # A smaller picture is enlarged to this shorter side.
    min_short_side: int = bounded(0, 0, 4000)
    # Unless it is 0, each picture is instead scaled to this shorter side, as papers test.
    short_side: int = bounded(0, 0, 4000)
    # Map pixels above this belong to a region.
    threshold: float = bounded(0.5, 0.01, 0.99)
    # Regions whose mean probability is lower are dropped.
    min_score: float = bounded(0.75, 0, 1)
    # Detections thinner than this many network pixels are dropped.
    min_size: float = bounded(3.0, 0, 1000)
    # DB's fixed expansion, for a network that does not predict the distance.
    unclip_ratio: float = bounded(1.5, 0, 10)
    # A region that fills this share of its rectangle comes out as that rectangle.
    straight_fill: float = bounded(0.8, 0, 2)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.min_side > self.max_side or 4 * self.stride > self.max_side:
            raise ValueError("max_side must be at least min_side, and four strides")

    def to_metadata(self) -> str:
        return json.dumps({"format": FORMAT, "settings": asdict(self)})

    @classmethod
    def from_metadata(cls, text: str | None, source: str) -> Settings:
        """Read what `to_metadata` wrote. No missing setting is filled in with a default."""
        if text is None:
            raise InputError(source, "holds no RPT settings; make the model with rpt-export")
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise InputError(source, f"has format {stored['format']}; upgrade RPT to open it")
            return cls(**{each.name: stored["settings"][each.name] for each in fields(cls)})
        except KeyError as error:
            raise InputError(source, f"its settings lack {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(source, f"its settings are wrong: {error}") from error
