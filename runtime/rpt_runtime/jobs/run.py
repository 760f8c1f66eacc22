"""One call of ``rpt-detect``: results go to their file, to the drawings and to the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

from rpt_runtime.backends.opening import BUNDLED
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, RptError
from rpt_runtime.jobs.detection import Page, events
from rpt_runtime.jobs.drawings import Draw, Drawings
from rpt_runtime.jobs.inputs import KNOWN_SUFFIXES, Input, can_block, find_inputs
from rpt_runtime.jobs.report import Report
from rpt_runtime.jobs.results import Earlier, RefusedError, resuming, start_afresh, write_line
from rpt_runtime.pictures import Picture, Pixels


@dataclass(frozen=True)
class Job:
    names: list[str]
    dpi: float
    engine: Path | None = None
    quads: bool = False
    jsonl: bool = False  # on a terminal too
    output: Path | None = None
    draw: Path | None = None
    heat: str | None = None  # the map to draw on
    resume: bool = False
    overwrite: bool = False

    @property
    def resumable(self) -> bool:
        live = any(Input(name).live for name in self.names)
        return self.output is not None and not (live or can_block(self.output))

    def check(self) -> None:
        """Raise `RefusedError` if the job would destroy a file, before anything is written."""
        for source in map(Input, self.names):
            if self.resume and source.live:
                raise RefusedError(source.name, "cannot be resumed, as it cannot be read again")
        if self.output is None or can_block(self.output):
            return
        real = Path(os.path.realpath(self.output))
        if {self.output.suffix.lower(), real.suffix.lower()} & KNOWN_SUFFIXES:
            raise RefusedError(self.output, "--output takes JSON Lines; for pictures, use --draw")
        read: Iterable[str] = [*self.names, str(self.engine or BUNDLED)]
        if _holds_something(real):  # a link in a folder may lead to it
            read = (each.name for each in find_inputs(read))
        if any(_same_file("/dev/stdin" if name == "-" else name, real) for name in read):
            raise RefusedError(self.output, "is an input")
        if _holds_something(real) and not (self.resume or self.overwrite):
            raise RefusedError(self.output, "exists; add --resume or --overwrite")

    def run(self, detector: Detector) -> int:
        """Return the number of inputs that failed."""

        def backdrop(picture: Picture) -> Pixels:
            return detector.heat_map(picture, self.heat) if self.heat else picture.pixels()

        with ExitStack() as stack:
            drawings = Drawings(self.draw, self.names, self.dpi, backdrop) if self.draw else None
            earlier = self._prepare_output(detector, stack)
            lines = self._open_lines(stack)

            def inputs() -> Iterator[Input]:
                return find_inputs(self.names, drawings.made if drawings else lambda path: False)

            readable = lines is None or not lines.isatty()
            summary, bar = (readable and _is_terminal(each) for each in (sys.stdout, sys.stderr))
            report = stack.enter_context(closing(Report(summary, inputs if bar else None)))
            start = earlier.next_page if earlier else lambda source: 0
            stream = stack.enter_context(closing(events(inputs(), detector, self.dpi, start)))

            draw: Draw | None = None
            with ExitStack() as current:
                for event in stream:
                    if isinstance(event, Input):
                        current.close()
                        current.enter_context(report.of(event))
                        if drawings:
                            begun = earlier.begun(event) if earlier else ()
                            draw = current.enter_context(drawings.of(event, begun))
                    else:
                        self._keep(event, draw, lines, report)
                    del event  # or its pixels would stay while the next picture is decoded
            if earlier and lines:
                lines.close()
                earlier.finish()
            report.totals()
            return report.failed

    def _keep(
        self, result: Page | InputError, draw: Draw | None, lines: BinaryIO | None, report: Report
    ) -> None:
        if isinstance(result, Page):
            found = result.found.as_quads() if self.quads else result.found
            try:
                # The drawing comes first, because a resumed job skips what has a record.
                drawn = draw(result.picture, found) if draw else None
            except InputError as error:  # decoding at full size can still fail
                result = InputError(found.source, error.cause)
            except MemoryError:
                result = InputError(found.source, "not enough memory to draw it")
            else:
                if lines:
                    write_line(lines, found.record())
                report.page(result.picture, len(found), drawn)
                return
        if lines:
            write_line(lines, {"source": result.source, "error": result.cause})
        report.error(result)

    def _prepare_output(self, detector: Detector, stack: ExitStack) -> Earlier | None:
        if self.output is None or can_block(self.output):
            return None
        # Replacing a link would leave the file that it points to behind.
        path = self.output.resolve() if self.output.is_symlink() else self.output
        settings = {
            "model, --min-score or --scale": detector.fingerprint,
            "--shape": self.quads,
            "--dpi": self.dpi,
        }
        if self.resume and _holds_something(path):
            return stack.enter_context(resuming(path, settings))
        start_afresh(path, settings)
        return None

    def _open_lines(self, stack: ExitStack) -> BinaryIO | None:
        if self.output:
            return stack.enter_context(self.output.open("ab", buffering=0))
        if _is_terminal(sys.stdout) and not self.jsonl:
            return None
        if sys.stdout is None:
            raise RptError("standard output is closed")
        return getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _holds_something(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _same_file(name: str, real: Path) -> bool:
    try:
        return real.samefile(name)
    except OSError:
        return os.path.realpath(name) == str(real)
