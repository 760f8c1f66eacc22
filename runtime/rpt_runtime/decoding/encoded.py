"""A path, bytes or a file object, as one thing that the readers can open again and again."""

from __future__ import annotations

import importlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rpt_runtime.decoding import formats
from rpt_runtime.errors import InputError, RptError, blaming

ENDS_EARLY = "the file ends early"
NOT_AN_IMAGE = "not an image, a PDF or a video in a supported format"
# A smaller file is read in one go, and a larger one stays on disk. Neither holds a descriptor.
HELD_BYTES = 16 << 20

EncodedSource = str | os.PathLike | bytes | bytearray | memoryview | BinaryIO


@dataclass(frozen=True)
class Encoded:
    name: str
    kind: str
    content: bytes | Path

    def open(self) -> BinaryIO:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")

    def is_cut(self) -> bool:
        with self.open() as file:
            return formats.is_cut(self.kind, file)

    def refuse_if_cut(self) -> None:
        if self.is_cut():
            raise InputError(self.name, ENDS_EARLY)

    def damaged(self) -> InputError:
        what = "video" if self.kind in formats.VIDEO_KINDS else self.kind
        return InputError(self.name, f"a damaged {what} file, or an unsupported kind of one")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn whatever a library raises into an `InputError` that says what is wrong."""
        try:
            yield
        except (RptError, MemoryError):
            raise
        except Exception as error:
            with blaming(self.name, "the file cannot be read"):
                self.refuse_if_cut()
            raise self.damaged() from error

    def require(self, module: str, extra: str) -> None:
        try:
            importlib.import_module(module)
        except ImportError as error:
            advice = f"in the checkout, run: pip install '.[{extra}]'"
            raise InputError(self.name, f"this file needs the {extra} extra; {advice}") from error


def open_encoded(source: EncodedSource) -> Encoded:
    content: bytes | Path
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        if "://" in name and not os.path.lexists(name):
            raise InputError(name, "no such file, and a URL is never fetched")
        with blaming(name, "not a valid file name"):
            content, head = _from_path(name)
    else:
        if isinstance(source, bytes | bytearray | memoryview):
            name, content = "<bytes>", bytes(source)
        else:
            name, content = _from_file(source)
        head = content[: formats.HEAD_BYTES]
    if not head:
        raise InputError(name, "the file is empty")
    if not (kind := formats.identify(head)):
        raise InputError(name, NOT_AN_IMAGE)
    return Encoded(name, kind, content)


def _from_path(name: str) -> tuple[bytes | Path, bytes]:
    status = os.stat(name)  # noqa: PTH116 (Path would take "" for the current folder)
    if stat.S_ISDIR(status.st_mode):
        raise InputError(name, "a folder, not a file")
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
        raise InputError(name, "a device, not a file")
    with open(name, "rb", buffering=0) as file:  # noqa: PTH123
        if status.st_size > HELD_BYTES:
            return Path(name).absolute(), file.read(formats.HEAD_BYTES)
        content = file.read()
    return content, content[: formats.HEAD_BYTES]


def _from_file(file: BinaryIO) -> tuple[str, bytes]:
    if not hasattr(file, "read"):
        expected = "a path, bytes, a binary file, a PIL image or a NumPy array"
        raise InputError(f"<{type(file).__name__}>", f"expected {expected}")
    name = file.name if isinstance(getattr(file, "name", None), str) else "<file>"
    with blaming(name, "expected a file that is open for reading in binary mode"):
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # as Pillow does, so that a buffer just saved to can be read
        return name, bytes(file.read())
