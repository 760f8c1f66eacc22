"""The ``[network]`` settings of each family of models."""

from __future__ import annotations

from dataclasses import dataclass

from rpt_runtime.settings import bounded, check_fields, one_of


def _check_list(name: str, values: tuple[int, ...], count: int, low: int, high: int) -> None:
    if len(values) != count or not all(type(v) is int and low <= v <= high for v in values):
        raise ValueError(f"{name} must be {count} whole numbers from {low} to {high}")


def _check_multiple(name: str, value: int, step: int) -> None:
    if value % step:
        raise ValueError(f"{name} must be a multiple of {step}, not {value}")


@dataclass(frozen=True)
class EdgeConfig:
    """One entry for each of the strides 4, 8, 16 and 32. The neck has none at 32."""

    widths: tuple[int, ...] = (32, 64, 96, 160)
    depths: tuple[int, ...] = (0, 1, 3, 3)
    neck_widths: tuple[int, ...] = (32, 48, 96)

    def __post_init__(self) -> None:
        _check_list("widths", self.widths, 4, 1, 1024)
        _check_list("depths", self.depths, 4, 0, 16)
        _check_list("neck_widths", self.neck_widths, 3, 1, 1024)


@dataclass(frozen=True)
class DbConfig:
    # Closed lists, so that a stranger's checkpoint cannot choose what is downloaded.
    backbone: str = one_of("resnet18.a1_in1k", "resnet50.a1_in1k")
    pretrained: bool = True
    neck_width: int = bounded(256, 16, 1024)

    def __post_init__(self) -> None:
        check_fields(self)
        _check_multiple("neck_width", self.neck_width, 4)


@dataclass(frozen=True)
class DptNetConfig:
    width: int = bounded(32, 16, 128)  # at stride 4; each stage doubles it
    depths: tuple[int, ...] = (2, 2, 10, 10)
    neck_width: int = bounded(64, 16, 1024)
    transformer: bool = True  # TEB
    connection: bool = True  # BC

    def __post_init__(self) -> None:
        check_fields(self)
        _check_list("depths", self.depths, 4, 1, 32)
        _check_multiple("width", self.width, 16)
        _check_multiple("neck_width", self.neck_width, 4)


@dataclass(frozen=True)
class RptConfig:
    clip: str = one_of("RN50", "tiny")  # tiny has random weights, and is for trying things out
    neck_width: int = bounded(256, 16, 1024)
    prompt_length: int = bounded(4, 0, 16)  # N1
    grid: int = bounded(3, 1, 8)  # k
    decoder_width: int = bounded(256, 4, 1024)
    decoder_layers: int = bounded(3, 1, 12)
    decoder_heads: int = bounded(4, 1, 32)
    # The columns of the paper's ablation. Each of the first two turns off all that follow it.
    general_prompt: bool = True
    region_prompt: bool = True
    enhancement: bool = True
    shared_position: bool = True
    interaction: bool = True
    distance_loss: bool = True
    fusion: bool = True
    # Equation 16, a part of the interaction. With it, the prompt encoder cannot be folded.
    picture_in_prompt: bool = False

    def __post_init__(self) -> None:
        check_fields(self)
        _check_multiple("neck_width", self.neck_width, 4)
        _check_multiple("decoder_width", self.decoder_width, self.decoder_heads)
        if self.general_prompt and self.region_prompt and not (self.enhancement or self.fusion):
            raise ValueError("the region prompt has no effect without enhancement or fusion")
