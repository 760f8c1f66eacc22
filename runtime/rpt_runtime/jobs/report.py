"""What a person sees of a job: errors, a line for each input, totals and a progress bar."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from rpt_runtime.errors import InputError
from rpt_runtime.jobs.inputs import Input
from rpt_runtime.pictures import Picture

_BAR_DELAY = 0.5  # seconds; a shorter job neither counts its inputs nor imports tqdm
# Control codes, line breaks, changes of writing direction and undecodable bytes.
_HARMFUL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _HARMFUL.sub(lambda match: ascii(match[0])[1:-1], text)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass
class _Tally:
    pages: int = 0
    regions: int = 0
    extent: str = ""
    drawn: Path | None = None
    failed: bool = False


class Report:
    """`inputs` lists them anew, for the bar to count. Without it there is no bar."""

    def __init__(self, summary: bool, inputs: Callable[[], Iterator[Input]] | None) -> None:
        self.failed = 0
        self._summary, self._list_inputs = summary, inputs
        self._inputs = self._regions = self._kept = 0
        self._tally = _Tally()
        self._bar: Any = None
        self._began = time.monotonic()

    @contextmanager
    def of(self, source: Input) -> Iterator[None]:
        self._tally = _Tally()
        try:
            yield
        except KeyboardInterrupt:  # the only way in which a camera ends
            self._sum_up(source)
            raise
        self._sum_up(source)

    def _sum_up(self, source: Input) -> None:
        tally = self._tally
        self._inputs += 1
        self._regions += tally.regions
        self.failed += tally.failed
        self._kept += not (tally.pages or tally.failed)
        if self._summary and tally.pages:
            line = f"{source.name}: {_counted(tally.regions, 'text region')} in {tally.extent}"
            self._print(line + (f" -> {tally.drawn}" if tally.drawn else ""), sys.stdout)

    def page(self, picture: Picture, regions: int, drawn: Path | None) -> None:
        tally, noun = self._tally, "page" if picture.time is None else "frame"
        tally.pages += 1
        tally.regions += regions
        tally.drawn = drawn.parent if drawn and noun == "page" and tally.pages > 1 else drawn
        if picture.count == 1:
            tally.extent = f"{picture.width} x {picture.height} pixels"
            self._advance(1, "")
        else:
            tally.extent = _counted(tally.pages, noun)
            share = min((picture.index + 1) / picture.count, 1) if picture.count else 0
            self._advance(share, f"{noun} {picture.index + 1:,}")

    def error(self, error: InputError) -> None:
        self._tally.failed = True
        self._print(f"error: {error}", sys.stderr)

    def totals(self) -> None:
        if self._summary and (self._inputs > 1 or self._kept):
            parts = [_counted(self._inputs, "input")]
            parts += [f"{self._kept:,} done earlier"] if self._kept else []
            parts += [f"{self.failed:,} failed"] if self.failed else []
            self._print(f"{', '.join(parts)}: {_counted(self._regions, 'text region')}", sys.stdout)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _advance(self, share: float, note: str) -> None:
        done = self._inputs + share
        if self._bar is None:
            if not self._list_inputs or time.monotonic() - self._began < _BAR_DELAY:
                return
            from tqdm import tqdm

            layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
            self._total = sum(1 for _ in self._list_inputs())
            self._bar = tqdm(
                total=max(self._total, done),
                initial=done,
                bar_format=layout,
                miniters=0,
                dynamic_ncols=True,
                leave=False,
            )
        place = f"input {self._inputs + 1:,} of {self._total:,}" if self._total > 1 else ""
        self._bar.set_description_str(", ".join(filter(None, (place, note))), refresh=False)
        self._bar.update(min(done, self._bar.total) - self._bar.n)

    def _print(self, line: str, stream: TextIO) -> None:
        encoding = stream.encoding or "utf-8"
        line = harmless(line).encode(encoding, "backslashreplace").decode(encoding)
        with nullcontext() if self._bar is None else self._bar.external_write_mode(stream):
            print(line, file=stream, flush=True)
