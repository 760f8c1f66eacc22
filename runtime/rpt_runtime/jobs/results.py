"""JSON Lines that stay valid however a job ends, and from which it can go on."""

from __future__ import annotations

import io
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from rpt_runtime.errors import InputError, RptError
from rpt_runtime.files import atomic
from rpt_runtime.jobs.inputs import Input

Record = dict[str, Any]


class RefusedError(InputError):
    """Writing to this file would lose or spoil what it holds."""


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """A failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        error.filename = path
        raise


def write_line(file: BinaryIO, record: Record) -> None:
    # In ASCII, a name with undecodable bytes is still valid JSON and still finds its file.
    write_whole(file, json.dumps(record) + "\n")


def write_whole(file: BinaryIO, text: str) -> None:
    """Write all of the text to an unbuffered file, or none of it where the file can be cut."""
    line = memoryview(text.encode(errors="backslashreplace"))
    written = 0
    try:
        with naming(getattr(file, "name", "")):
            while written < len(line):
                written += file.write(line[written:]) or 0
    finally:
        if 0 < written < len(line):
            with suppress(OSError):
                file.truncate(file.seek(-written, io.SEEK_CUR))


def start_afresh(path: Path, settings: Record) -> None:
    """Empty the file, and note the settings that a resumed job must share."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    _write_note(path, settings, ())


@contextmanager
def resuming(path: Path, settings: Record) -> Iterator[Earlier]:
    # A nameless database spills to a temporary file, so memory stays flat.
    try:
        with closing(sqlite3.connect("")) as index:
            yield Earlier(path, settings, index)
    except sqlite3.OperationalError as error:
        raise RptError(f"{path}: cannot be indexed in the temporary folder: {error}") from error


class Earlier:
    """What a stopped job left in `path`, made ready for the rest to be appended.

    A torn last line is cut off, and so are all the records of each input that failed.
    """

    def __init__(self, path: Path, settings: Record, index: sqlite3.Connection) -> None:
        self.path, self._settings, self._index = path, settings, index
        # Only the last input can be half done, but a retry may be appended after it.
        self._unfinished = _read_note(path, settings)
        self._index.executescript(
            "CREATE TABLE lines (start INTEGER PRIMARY KEY, key BLOB, page INTEGER);"
            "CREATE INDEX keys ON lines (key);"
            "CREATE TABLE turns (turn INTEGER PRIMARY KEY, key BLOB UNIQUE);"
        )
        os.truncate(path, self._scan())
        for (key,) in self._index.execute("SELECT key FROM lines ORDER BY start DESC LIMIT 1"):
            self._unfinished.add(os.fsdecode(key))
        _write_note(path, settings, self._unfinished)
        failed = "SELECT key FROM lines WHERE page IS NULL"
        if self._index.execute(f"{failed} LIMIT 1").fetchall():
            self._rewrite(f"SELECT start FROM lines WHERE key NOT IN ({failed}) ORDER BY start")
            self._scan()

    def next_page(self, source: Input) -> int | None:
        """The first page that is still to do, or None. Ask for every input, in order."""
        key = (os.fsencode(source.key),)
        self._index.execute("INSERT OR IGNORE INTO turns (key) VALUES (?)", key)
        (last,) = self._index.execute("SELECT max(page) FROM lines WHERE key = ?", key).fetchone()
        if last is None:
            return 0
        return last + 1 if source.key in self._unfinished else None

    def begun(self, source: Input) -> Iterator[Record]:
        """The records of an input that may be half done."""
        if source.key in self._unfinished:
            query = "SELECT start FROM lines WHERE key = ? ORDER BY start"
            yield from map(json.loads, self._lines(query, os.fsencode(source.key)))

    def finish(self) -> None:
        """Move the retried inputs' records to where an unbroken job would have put them."""
        self._scan()
        query = "SELECT start FROM lines LEFT JOIN turns USING (key) ORDER BY turn, start"
        if any(a > b for (a,), (b,) in pairwise(self._index.execute(query))):
            self._rewrite(query)
        for (key,) in self._index.execute("SELECT key FROM turns"):
            self._unfinished.discard(os.fsdecode(key))
        _write_note(self.path, self._settings, self._unfinished)

    def _scan(self) -> int:
        """Index the whole lines, and return where they end."""
        self._index.execute("DELETE FROM lines")
        start = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    record = json.loads(line)
                    key = os.fsencode(Input(record["source"]).key)
                    page = None if "error" in record else int(record["index"])
                except (ValueError, LookupError, TypeError):
                    raise RefusedError(self.path, f"line {number} is not a result") from None
                self._index.execute("INSERT INTO lines VALUES (?, ?, ?)", (start, key, page))
                start += len(line)
        return start

    def _lines(self, query: str, *values: bytes) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            for (start,) in self._index.execute(query, values):
                file.seek(start)
                yield file.readline()

    def _rewrite(self, query: str) -> None:
        with naming(self.path), atomic(self.path) as draft, draft.open("wb") as file:
            draft.chmod(self.path.stat().st_mode)
            file.writelines(self._lines(query))


def _note(path: Path) -> Path:
    return path.with_name(f".{path.name}.resume")


def _write_note(path: Path, settings: Record, unfinished: Iterable[str]) -> None:
    with naming(path), atomic(_note(path)) as draft:
        draft.write_text(json.dumps({"settings": settings, "unfinished": sorted(unfinished)}))


def _read_note(path: Path, settings: Record) -> set[str]:
    try:
        note = json.loads(_note(path).read_bytes())
        changed = [name for name, value in settings.items() if note["settings"][name] != value]
        unfinished = set(note["unfinished"])
    except (OSError, ValueError, LookupError, TypeError):
        cause = f"cannot be resumed without its settings, which were in {_note(path).name}"
        raise RefusedError(path, cause) from None
    if changed:
        raise RefusedError(path, f"was written with another {' and '.join(changed)}")
    return unfinished
