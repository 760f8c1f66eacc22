"""Where a set keeps its pictures and its labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from rpt.data.labels import LABEL_SUFFIXES
from rpt.data.listings import files_in, listing_kind
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import SUFFIXES

Part = Literal["train", "test"]

# For each part, the folders that the pictures and the labels may unpack to.
_OFFICIAL: dict[str, dict[Part, tuple[tuple[str, ...], tuple[str, ...]]]] = {
    "ICDAR 2015": {
        "train": (("ch4_training_images",), ("ch4_training_localization_transcription_gt",)),
        "test": (("ch4_test_images",), ("Challenge4_Test_Task1_GT", "Challenge4_Test_Task4_GT")),
    },
    "Total-Text": {
        "train": (("Images/Train",), ("Groundtruth/Polygon/Train", "txt_format/Train", "Train")),
        "test": (("Images/Test",), ("Groundtruth/Polygon/Test", "txt_format/Test", "Test")),
    },
    "CTW1500": {
        "train": (("train_images", "train/text_image"), ("ctw1500_train_labels",)),
        "test": (("test_images", "test/text_image"), ("gt_ctw1500",)),
    },
}
_PAIRS = (("images", "gt"), ("images", "labels"), ("text_image", "text_label_curve"))
_PART_NAMES = {"train": ("train",), "test": ("test", "val")}


@dataclass(frozen=True)
class Layout:
    labels: Path  # a folder of label files, or a file
    # The folder in which names pair pictures with label files. None if the labels name them.
    pictures: Path | None = None
    official: str | None = None
    skipped: tuple[Path, ...] = ()  # the other parts


def find_layout(path: Path, part: Part) -> Layout | None:
    """Of a set that has several parts, only `part` is taken, so that no test picture is learnt."""
    if not path.exists():
        raise InputError(path, "no such file or folder")
    if not path.is_dir():
        return None if path.suffix.lower() == ".zip" else Layout(path)
    if (path / "gt.mat").exists():
        return Layout(path / "gt.mat", official="SynthText")
    for pictures, labels in _PAIRS:
        if (path / pictures).is_dir() and (path / labels).is_dir():
            return _paired(path / pictures, path / labels)
    return (
        _official(path, part)
        or _listed(path, part)
        or _part_folder(path, part)
        or _side_by_side(path)
        or ((path / "images").is_dir() and _side_by_side(path / "images"))
        or None
    )


def _paired(pictures: Path, labels: Path) -> Layout:
    return Layout(labels) if holds_labelme(labels) else Layout(labels, pictures)


def holds_labelme(folder: Path) -> bool:
    return any(listing_kind(file) == "LabelMe" for file in files_in(folder, ".json"))


def _official(root: Path, part: Part) -> Layout | None:
    def first(names: tuple[str, ...]) -> Path | None:
        # An archive may unpack into a folder of its own.
        places = (place for name in names for place in (root / name, *root.glob(f"*/{name}")))
        return next((place for place in places if place.is_dir()), None)

    for name, parts in _OFFICIAL.items():
        pictures, labels = map(first, parts[part])
        if pictures and labels and pictures != labels:
            others = (first(folders) for key, (folders, _) in parts.items() if key != part)
            return Layout(labels, pictures, name, tuple(filter(None, others)))
    return None


def _listed(folder: Path, part: Part) -> Layout | None:
    if holds_labelme(folder):
        return Layout(folder)
    places = [folder, *filter(Path.is_dir, [folder / "annotations"])]
    files = [f for place in places for f in files_in(place, ".json", ".txt") if listing_kind(f)]
    if not files:
        return None
    others = tuple(word for key, words in _PART_NAMES.items() if key != part for word in words)
    allowed = [file for file in files if not any(word in file.stem.lower() for word in others)]
    chosen = [file for file in allowed if part in file.stem.lower()] or allowed
    if len(chosen) != 1:
        names = ", ".join(file.name for file in files)
        raise InputError(folder, f"name the label file to {part} on; it has {names}")
    return Layout(chosen[0], skipped=tuple(file for file in files if file != chosen[0]))


def _part_folder(folder: Path, part: Part) -> Layout | None:
    parts = {each.name.lower(): each for each in folder.iterdir() if each.is_dir()}
    if part not in parts or not (layout := find_layout(parts[part], part)):
        return None
    others = [parts[name] for name in ("train", "val", "test") if name in parts and name != part]
    return replace(layout, skipped=(*layout.skipped, *others))


def _side_by_side(folder: Path) -> Layout | None:
    if files_in(folder, *SUFFIXES) and (files_in(folder, *LABEL_SUFFIXES) or holds_labelme(folder)):
        return _paired(folder, folder)
    return None
