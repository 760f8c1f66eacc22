"""Everything that describes a model and how it is trained."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from rpt.architectures import DbConfig, DptNetConfig, EdgeConfig, RptConfig
from rpt_runtime.errors import InputError, blaming
from rpt_runtime.settings import Settings, bounded, check_fields, one_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")


@dataclass(frozen=True)
class DataConfig:
    crop: int = bounded(320, 64, 2048)
    batch: int = bounded(12, 1, 4096)
    # A label's region is shrunk by area * (1 - shrink^2) / perimeter, as in DB.
    shrink: float = bounded(0.5, 0.1, 0.95)
    min_scale: float = bounded(0.6, 0.1, 10)
    max_scale: float = bounded(1.6, 0.1, 10)
    max_turn: float = bounded(180.0, 0, 180)  # in degrees; most crops turn by 12 at most
    # The shares of the crops that are flipped left to right, and top to bottom.
    mirror: float = bounded(0.15, 0, 1)
    flip: float = bounded(0.0, 0, 1)
    recolour: bool = True
    # The share of the crops that each --data folder gives. Empty: by the root of its size.
    shares: tuple[float, ...] = ()
    # Pictures are kept decoded up to this many gigabytes; the rest are decoded on each use.
    cache_gb: float = bounded(4.0, 0, 4096)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.crop % 32:
            raise ValueError(f"crop must be a multiple of 32, not {self.crop}")
        if self.min_scale > self.max_scale:
            raise ValueError("min_scale is above max_scale")
        if not all(type(s) in (int, float) and 0 < s < 1e9 for s in self.shares):
            raise ValueError("shares must be positive numbers")


@dataclass(frozen=True)
class TrainConfig:
    optimiser: str = one_of("muon", "adamw", "sgd")
    epochs: int = bounded(300, 1, 10**6)
    pretrain_steps: int = bounded(160_000, 1, 10**9)  # of the stage that --pretrain adds
    rate: float = bounded(3e-3, 1e-8, 1)
    # Takes the rate's place after --init, so that a short run keeps what the model knows.
    init_rate: float = bounded(6e-4, 1e-8, 1)
    # Pretrained parts train at this share of the rate. At 0 they are frozen.
    backbone_rate: float = bounded(1.0, 0, 1)
    weight_decay: float = bounded(0.05, 0, 1)
    # The rate rises over the first share of the run, and falls to zero over the last.
    warm_up: float = bounded(0.01, 0, 1)
    cool_down: float = bounded(0.6, 0, 1)
    power: float = bounded(1.0, 0.1, 10)  # of the fall; "poly" has 0.9, over the whole run
    binary_loss: str = one_of("dice", "cross_entropy")  # on the binary map of a DB head
    seed: int = bounded(0, 0, 2**32)

    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True)
class Config:
    model: str = "edge"
    network: EdgeConfig | DbConfig | DptNetConfig | RptConfig = field(default_factory=EdgeConfig)
    data: DataConfig = DataConfig()
    train: TrainConfig = TrainConfig()
    detect: Settings = field(default_factory=Settings)


_DB_DATA = DataConfig(
    crop=640,
    batch=16,
    shrink=0.4,
    min_scale=0.5,
    max_scale=3.0,
    max_turn=10.0,
    mirror=0.5,
    recolour=False,
)
_POLY = TrainConfig(weight_decay=1e-4, warm_up=0.0, cool_down=1.0, power=0.9)
_SGD = replace(_POLY, optimiser="sgd", epochs=1200, rate=7e-3, init_rate=7e-3)
_DB_DETECT = Settings(short_side=800, threshold=0.3, min_score=0.6)
_DB = Config("db-r18", DbConfig(), _DB_DATA, replace(_SGD, pretrain_steps=100_000), _DB_DETECT)
_DPTNET = Config(
    "dptnet-tiny",
    DptNetConfig(),
    replace(_DB_DATA, flip=0.5),
    replace(_SGD, binary_loss="cross_entropy"),
    replace(_DB_DETECT, threshold=0.2),
)
_RPT = Config(
    "rpt",
    RptConfig(),
    replace(_DB_DATA, batch=4),
    replace(_POLY, optimiser="adamw", epochs=1800, rate=1e-4, init_rate=1e-4, backbone_rate=0.1),
    _DB_DETECT,
)
PRESETS = {
    each.model: each
    for each in (
        Config(),
        _RPT,
        replace(_RPT, model="rpt-paper", network=RptConfig(picture_in_prompt=True)),
        _DPTNET,
        replace(_DPTNET, model="dptnet-normal", network=DptNetConfig(48, (4, 4, 14, 6), 96)),
        _DB,
        replace(_DB, model="db-r50", network=DbConfig("resnet50.a1_in1k")),
    )
}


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
