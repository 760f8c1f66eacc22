"""One call of ``rpt-detect``: results go to their file, to the pictures and to the terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpt_runtime.backends.opening import BUNDLED
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError
from rpt_runtime.jobs.detection import Event, Page, events
from rpt_runtime.jobs.drawings import Draw, Drawings
from rpt_runtime.jobs.inputs import Input, find_inputs
from rpt_runtime.jobs.output import Output
from rpt_runtime.jobs.report import Report, is_terminal
from rpt_runtime.jobs.results import Record, RefusedError
from rpt_runtime.jobs.stamped import StampedFolder
from rpt_runtime.pictures import Picture, Pixels


@dataclass(frozen=True)
class Job:
    names: list[str]
    dpi: float
    options: Mapping[str, Any]  # of the `Detector`
    output: Output
    lines: bool = False
    quads: bool = False
    draw: Path | None = None
    heat: str | None = None  # the map to draw on
    crops: Path | None = None
    cluster: str | None = None  # the address of a Ray cluster

    @property
    def resumable(self) -> bool:
        return self.output.is_stored and not any(Input(name).live for name in self.names)

    def check(self) -> None:
        """Raise `RefusedError` if the job would destroy a file, before anything is written."""
        for source in map(Input, self.names):
            if self.output.resume and source.live:
                raise RefusedError(source.name, "cannot be resumed, as it cannot be read again")
            if self.cluster and source.live:
                raise RefusedError(source.name, "cannot be read by a cluster's workers")
        self.output.check(self.names, self.options["engine"] or BUNDLED)

    def run(self, detector: Detector) -> int:
        """Return the number of inputs that failed."""

        def backdrop(picture: Picture) -> Pixels:
            return detector.heat_map(picture, self.heat) if self.heat else picture.pixels()

        def inputs() -> Iterator[Input]:
            folders = [folder for folder in (drawn, crops) if folder]
            found = find_inputs(self.names, lambda path: any(f.made(path) for f in folders))
            return map(self.output.restricted, found)

        drawn, crops = (
            StampedFolder(path, self.names) if path else None for path in (self.draw, self.crops)
        )
        drawings = drawn and Drawings(drawn, self.dpi, backdrop)
        settings = {
            "model, --min-score or --scale": detector.fingerprint,
            "--level": self.lines,
            "--shape": self.quads,
            "--dpi": self.dpi,
            "--crops": crops is not None,
        }
        with ExitStack() as stack:
            keep, earlier = stack.enter_context(self.output.opened(self.names, settings))
            readable = not (self.output.takes_terminal and is_terminal(sys.stdout))
            summary, bar = (readable and is_terminal(each) for each in (sys.stdout, sys.stderr))
            report = stack.enter_context(closing(Report(summary, inputs if bar else None)))
            start = earlier.next_page if earlier else lambda source: 0
            stream = stack.enter_context(closing(self._events(inputs(), detector, start)))

            draw: Draw | None = None
            with ExitStack() as current:
                for event in stream:
                    if isinstance(event, Input):
                        source = event
                        current.close()
                        current.enter_context(report.of(source))
                        if drawings:
                            begun = earlier.begun(source) if earlier else ()
                            draw = current.enter_context(drawings.of(source, begun))
                    else:
                        keep(source, self._record(source, event, draw, crops, report))
                    del event  # or its pixels would stay while the next picture is decoded
        report.totals()
        return report.failed

    def _events(
        self, inputs: Iterable[Input], detector: Detector, start: Callable[[Input], int | None]
    ) -> Generator[Event, None, None]:
        if not self.cluster:
            return events(inputs, detector, self.dpi, start)
        from rpt_runtime.jobs.cluster import spread

        with_pixels = bool(self.draw or self.crops)
        return spread(self.cluster, inputs, self.options, self.dpi, start, with_pixels)

    def _record(
        self,
        source: Input,
        result: Page | InputError,
        draw: Draw | None,
        crops: StampedFolder | None,
        report: Report,
    ) -> Record:
        """Pictures are written first, because a resumed job skips what has a record."""
        if isinstance(result, Page):
            picture, found = result.picture, result.found.lines if self.lines else result.found
            found = found.as_quads() if self.quads else found
            record = found.record()
            try:
                drawn = draw(picture, found) if draw else None
                if crops:
                    paths = crops.write_crops(source, picture, found.crops(picture.pixels()))
                    for detection, path in zip(record["detections"], paths, strict=True):
                        detection["crop"] = str(path)
            except InputError as error:  # decoding at full size can still fail
                result = InputError(source.name, error.cause)
            except MemoryError:
                result = InputError(source.name, "not enough memory to draw it")
            else:
                report.page(picture, len(found), drawn)
                return record
        report.error(result)
        return {"source": result.source, "error": result.cause}
