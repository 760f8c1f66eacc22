"""Where a job's records go.

Whatever the format, a job with ``--output`` first keeps each record as JSON Lines, from which it
can be resumed. For another format that journal is a hidden file.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from rpt_runtime.errors import RptError
from rpt_runtime.files import alone, atomic
from rpt_runtime.jobs.formats import FOR_ALL, FOR_EACH, LABELS, Text
from rpt_runtime.jobs.inputs import KNOWN_SUFFIXES, Input, can_block, find_inputs
from rpt_runtime.jobs.report import is_terminal
from rpt_runtime.jobs.results import (
    Earlier,
    Record,
    RefusedError,
    naming,
    resuming,
    start_afresh,
    write_line,
)

Keep = Callable[[Input, Record], object]


@dataclass(frozen=True)
class Output:
    path: Path | None = None  # standard output if None
    format: str | None = None  # if None, JSON Lines, and on a terminal nothing
    resume: bool = False
    overwrite: bool = False

    @property
    def is_stored(self) -> bool:
        """Whether it is a file or a folder, and not a pipe or a device."""
        return self.path is not None and not can_block(self.path)

    @property
    def takes_terminal(self) -> bool:
        if self.path is None:
            return self.format is not None
        return not self.is_stored and _same_file("/dev/stdout", self.path)

    def check(self, names: list[str], model: Path) -> None:
        """Raise `RefusedError` if writing would destroy a file."""
        if self.path is None or not self.is_stored:
            return
        if self.format in FOR_EACH:
            self._check_folder(self.path, names)
            return
        real = Path(os.path.realpath(self.path))
        if real.is_dir():
            raise RefusedError(self.path, "is a folder, and this format is one file")
        if {self.path.suffix.lower(), real.suffix.lower()} & KNOWN_SUFFIXES:
            raise RefusedError(self.path, "--output takes results; for pictures, use --draw")
        read: Iterable[str] = [*names, str(model)]
        if _holds_something(real):  # a link in a folder may lead to it
            read = (each.name for each in find_inputs(read))
        if any(_same_file("/dev/stdin" if name == "-" else name, real) for name in read):
            raise RefusedError(self.path, "is an input")
        if self.overwrite or not _holds_something(real):
            return
        if not self.resume:
            raise RefusedError(self.path, "exists; add --resume or --overwrite")
        journal = self._journal(real)
        if not journal.exists() or _written_at(real) > _written_at(journal):
            raise RefusedError(self.path, "has changed since it was written, so it is not resumed")

    def _check_folder(self, folder: Path, names: list[str]) -> None:
        if folder.is_file():
            raise RefusedError(folder, f"is a file, and {self.format} needs a folder")
        if self.overwrite or (self.resume and self._journal(folder).exists()):
            return
        for source in find_inputs(names):
            if (label := self._label_file(folder, source)).exists():
                raise RefusedError(label, "exists; add --resume or --overwrite")

    def restricted(self, source: Input) -> Input:
        """The input, set to fail where this format has no place for it."""
        if self.format not in LABELS:
            return source
        if self.format == "paddle" and re.search(r"[\t\r\n\ud800-\udfff]", source.name):
            return replace(source, problem="PaddleOCR's labels cannot hold this name; rename it")
        cause = f"has pages or frames, and {self.format} labels pictures; use jsonl or csv"
        return replace(source, single=cause)

    @contextmanager
    def opened(self, names: list[str], settings: Record) -> Iterator[tuple[Keep, Earlier | None]]:
        """Yield what keeps a record, and what an earlier job with these settings has done."""
        with ExitStack() as stack:
            if self.path is None or not self.is_stored:
                yield self._streamed(stack), None
                return
            # Replacing a link would leave the file that it points to behind.
            path = self.path.resolve() if self.path.is_symlink() else self.path
            journal, earlier = self._journal(path), None
            busy = RefusedError(self.path, "another job is writing it")
            stack.enter_context(alone(self._lock(path), busy))
            if _holds_something(path) and not (self.resume or self.overwrite):
                raise busy  # it came and went since `check`
            settings = settings | {"--format": self.format or "jsonl"}
            if self.resume and _holds_something(journal):
                earlier = stack.enter_context(resuming(journal, settings))
            else:
                start_afresh(journal, settings)
            if self.format in FOR_ALL:
                if not earlier:  # so that after a kill, the file shows that there is a job
                    self._convert(journal, path)
                stack.callback(self._convert, journal, path)
            if self.format in FOR_EACH and self.overwrite:
                for source in find_inputs(names):
                    self._label_file(path, source).unlink(missing_ok=True)

            def keep(source: Input, record: Record) -> None:
                if self.format in FOR_EACH and "error" not in record:
                    self._write_label(path, source, record)
                write_line(lines, record)

            with journal.open("ab", buffering=0) as lines:
                yield keep, earlier
            if earlier:
                earlier.finish()

    def _streamed(self, stack: ExitStack) -> Keep:
        if self.path:
            stream: BinaryIO = stack.enter_context(self.path.open("ab", buffering=0))
        elif is_terminal(sys.stdout) and not self.format:
            return lambda source, record: None
        elif sys.stdout is None:
            raise RptError("standard output is closed")
        else:
            stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        if self.format not in FOR_ALL:
            return lambda source, record: write_line(stream, record)
        write = stack.enter_context(FOR_ALL[self.format](Text(stream), None))
        return lambda source, record: write(record)

    def _journal(self, path: Path) -> Path:
        if self.format in FOR_EACH:
            return path / f".{self.format}.jsonl"
        return path.with_name(f".{path.name}.jsonl") if self.format in FOR_ALL else path

    def _lock(self, path: Path) -> Path:
        if self.format in FOR_EACH:
            return path / f".{self.format}.lock"
        return path.with_name(f".{path.name}.lock")

    def _convert(self, journal: Path, path: Path) -> None:
        with naming(path), atomic(path) as draft:
            with (
                journal.open("rb") as lines,
                draft.open("wb") as file,
                FOR_ALL[str(self.format)](Text(file), path.parent) as write,
            ):
                for line in lines:
                    write(json.loads(line))
            # So a later time means that someone has corrected the labels.
            os.utime(draft, ns=(_written_at(journal),) * 2)

    def _label_file(self, folder: Path, source: Input) -> Path:
        return folder.joinpath(*source.subfolders, source.stem + FOR_EACH[str(self.format)][1])

    def _write_label(self, folder: Path, source: Input, record: Record) -> None:
        path = self._label_file(folder, source)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = FOR_EACH[str(self.format)][0](record, path.parent).encode()
        if path.exists() and path.read_bytes() != content:  # another picture has the same stem
            digest = hashlib.sha256(os.fsencode(source.key)).hexdigest()[:8]
            path = path.with_stem(f"{path.stem}-{digest}")
        with naming(path), atomic(path) as draft:
            draft.write_bytes(content)


def _written_at(path: Path) -> int:
    return path.stat().st_mtime_ns


def _holds_something(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _same_file(name: str, real: Path) -> bool:
    try:
        return real.samefile(name)
    except OSError:
        return os.path.realpath(name) == str(real)
