"""Everything that describes a model and how it is trained."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from rpt_runtime.errors import InputError, blaming
from rpt_runtime.settings import Settings, bounded, check_bounds

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")


@dataclass(frozen=True)
class EdgeConfig:
    """One entry for each of the strides 4, 8, 16 and 32. The neck has none at 32."""

    widths: tuple[int, ...] = (32, 64, 96, 160)
    depths: tuple[int, ...] = (0, 1, 3, 3)
    neck_widths: tuple[int, ...] = (32, 48, 96)

    def __post_init__(self) -> None:
        limits = {"widths": (4, 1, 1024), "depths": (4, 0, 16), "neck_widths": (3, 1, 1024)}
        for name, (n, low, high) in limits.items():
            values = getattr(self, name)
            if len(values) != n or not all(type(v) is int and low <= v <= high for v in values):
                raise ValueError(f"{name} must be {n} whole numbers from {low} to {high}")


@dataclass(frozen=True)
class DataConfig:
    crop: int = bounded(320, 64, 2048)
    batch: int = bounded(12, 1, 4096)
    # A label's region is shrunk by area * (1 - shrink^2) / perimeter, as in DB.
    shrink: float = bounded(0.5, 0.1, 0.95)
    min_scale: float = bounded(0.6, 0.1, 10)
    max_scale: float = bounded(1.6, 0.1, 10)
    # The share of the crops that each --data folder gives. Empty: by the root of its size.
    shares: tuple[float, ...] = ()
    # Pictures are kept decoded up to this many gigabytes; the rest are decoded on each use.
    cache_gb: float = bounded(4.0, 0, 4096)

    def __post_init__(self) -> None:
        check_bounds(self)
        if self.crop % 32:
            raise ValueError(f"crop must be a multiple of 32, not {self.crop}")
        if self.min_scale > self.max_scale:
            raise ValueError("min_scale is above max_scale")
        if not all(type(s) in (int, float) and 0 < s < 1e9 for s in self.shares):
            raise ValueError("shares must be positive numbers")


@dataclass(frozen=True)
class TrainConfig:
    rate: float = bounded(3e-3, 1e-8, 1)
    # Takes the rate's place after --init, so that a short run keeps what the model knows.
    init_rate: float = bounded(6e-4, 1e-8, 1)
    weight_decay: float = bounded(0.05, 0, 1)
    # The rate rises over the first share of the run, and falls to zero over the last.
    warm_up: float = bounded(0.01, 0, 1)
    cool_down: float = bounded(0.6, 0, 1)
    seed: int = bounded(0, 0, 2**32)

    def __post_init__(self) -> None:
        check_bounds(self)


@dataclass(frozen=True)
class Config:
    model: str = "edge"
    network: EdgeConfig = EdgeConfig()
    data: DataConfig = DataConfig()
    train: TrainConfig = TrainConfig()
    detect: Settings = field(default_factory=Settings)


PRESETS = {"edge": Config()}


def read_config(name: str) -> Config:
    """Return a preset by name, or a TOML file's changes to the preset in its ``model`` key."""
    if name in PRESETS:
        return PRESETS[name]
    if not name.lower().endswith(".toml"):
        raise InputError(name, f"not a model; give {', '.join(PRESETS)} or a .toml file")
    with blaming(name, "not UTF-8 text; save it as UTF-8"):
        text = Path(name).read_text(encoding="utf-8-sig")
    try:
        return config_from(tomllib.loads(text))
    except ValueError as error:
        raise InputError(name, str(error)) from error


def config_from(values: Mapping[str, Any]) -> Config:
    model = values.get("model")
    if not isinstance(model, str) or model not in PRESETS:
        raise ValueError(f"the key 'model' must be one of: {', '.join(PRESETS)}")
    return _changed(PRESETS[model], values)


def _changed(base: T, changes: Mapping[str, Any]) -> T:
    assert is_dataclass(base) and not isinstance(base, type)
    names = [each.name for each in fields(base)]
    values = {}
    for name, value in changes.items():
        if name not in names:
            raise ValueError(f"unknown setting {name!r}; choose from {', '.join(names)}")
        old = getattr(base, name)
        if is_dataclass(old):
            if not isinstance(value, Mapping):
                raise ValueError(f"{name} must be a table")
            value = _changed(old, value)
        elif isinstance(old, tuple):
            if not isinstance(value, list | tuple):
                raise ValueError(f"{name} must be a list")
            value = tuple(value)
        values[name] = value
    return replace(base, **values)
