"""What a job reads: files, the pictures in folders, standard input and cameras."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rpt_runtime.errors import InputError, blaming
from rpt_runtime.pictures import PAGED_SUFFIXES, SUFFIXES, VIDEO_SUFFIXES, Picture, read_pages

KNOWN_SUFFIXES = SUFFIXES | PAGED_SUFFIXES | VIDEO_SUFFIXES


@dataclass(frozen=True)
class Input:
    name: str  # the "source" of its results
    subfolders: tuple[str, ...] = ()  # between the folder that was named and the file
    problem: str | None = None  # of a folder, which is then reported like a bad file
    single: str | None = None  # why it may not have several pages or frames, if it may not

    @property
    def camera(self) -> int | None:
        match = re.fullmatch(r"camera:([0-9]{1,4})", self.name)
        return int(match[1]) if match else None

    @property
    def live(self) -> bool:
        """Whether reading it again would give something else."""
        return self.name == "-" or self.camera is not None

    @property
    def key(self) -> str:
        """The same for ``a.jpg``, ``./a.jpg`` and its full path."""
        return self.name if self.live else str(Path(self.name).absolute())

    @property
    def stem(self) -> str:
        """What the files that are made from it are named after."""
        return "stdin" if self.name == "-" else Path(self.name).stem

    def pages(self, start: int, dpi: float) -> Iterator[Picture]:
        if self.problem:
            raise InputError(self.name, self.problem)
        for picture in self._read(start, dpi):
            if self.single and picture.count != 1:
                raise InputError(self.name, self.single)
            yield picture
            del picture  # or its pixels would stay while the next page is decoded

    def _read(self, start: int, dpi: float) -> Iterator[Picture]:
        if self.name == "-":
            with blaming(self.name, "standard input is closed"):
                return read_pages(sys.stdin.buffer.read(), start=start, dpi=dpi)
        return read_pages(self.name if self.camera is None else self.camera, start=start, dpi=dpi)


def find_inputs(
    names: Iterable[str], skip: Callable[[Path], bool] = lambda path: False
) -> Iterator[Input]:
    """Yield each input once, with folders opened lazily. `skip` leaves files in folders out."""
    named: dict[str, Input] = {}
    for each in map(Input, names):
        named.setdefault(each.key, each)

    def walk(folder: Input, above: tuple[Path, ...]) -> Iterator[Input]:
        real = Path(os.path.realpath(folder.name))
        if any(parent.is_relative_to(real) for parent in above):
            return  # a link back up the tree
        try:
            with blaming(folder.name, "cannot be listed"):
                entries = sorted(os.listdir(folder.name))  # noqa: PTH208
        except InputError as error:
            yield Input(folder.name, problem=error.cause)
            return
        for entry in entries:
            if entry.startswith("."):
                continue
            name = os.path.join(folder.name, entry)  # noqa: PTH118 (keeps the user's spelling)
            path = Path(name)
            if not _is_folder(name):
                if path.suffix.lower() in KNOWN_SUFFIXES and not (can_block(name) or skip(path)):
                    yield Input(name, folder.subfolders)
            elif Input(name).key in named:
                yield Input(name)
            else:
                yield from walk(Input(name, (*folder.subfolders, entry)), (*above, real))

    for each in named.values():
        if each.live or not _is_folder(each.name):
            yield each
            continue
        empty = True
        for found in walk(each, ()):
            empty = False
            if found.key == each.key or found.key not in named:  # or it has a turn of its own
                yield found
        if empty:
            yield Input(each.name, problem="no pictures, PDFs or videos in this folder")


# Before Python 3.14, Path's own tests raise on a name that is too long or out of reach.
def _is_folder(name: str) -> bool:
    return os.path.isdir(name)  # noqa: PTH112


def can_block(name: str | Path) -> bool:
    """Whether it is a pipe or a device."""
    return os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name))  # noqa: PTH110, PTH112, PTH113
