"""Whole jobs, each timed beside what it should be compared with."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import cv2
import numpy as np
from PIL import Image
from typer.testing import CliRunner

from race import peer
from rpt import reference_postprocess
from rpt.data.datasets import Sample, read_dataset
from rpt.evaluation.cli import app as evaluate
from rpt_runtime import Detector, _postproc
from rpt_runtime.backends.protocol import Backend, Maps
from rpt_runtime.cli import app as detect
from rpt_runtime.pictures import Pixels, read_pages, read_picture
from rpt_runtime.tiling import resize, run_tiled
from timing import Table, medians, milliseconds

# What is timed and its milliseconds; then the same of what it is compared with.
Pair = tuple[str, float, str, float]

_BARE = "Decoding and the network alone"


def _command(app: Any, *arguments: object) -> Callable[[], object]:
    """The command in this process, so without the time that Python and the imports take."""

    def run() -> None:
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        if result.exit_code:
            raise RuntimeError(result.stderr)

    return run


def _large_photos(detector: Detector, samples: Sequence[Sample], scratch: Path) -> Iterator[Pair]:
    """The set's pictures enlarged, with a sensor's noise so that the files have a real size."""
    paths = []
    for number, sample in enumerate(samples[:4]):
        pixels = cv2.resize(read_picture(sample.picture), (4000, 3000), None, 0, 0, cv2.INTER_CUBIC)
        noise = np.random.default_rng(number).integers(0, 10, (3000, 4000, 1), np.uint8)
        paths.append(scratch / f"large{number}.jpg")
        Image.fromarray(cv2.add(pixels, noise.repeat(3, 2))).save(paths[-1], quality=92)
    rivals = [detector, peer(on_openvino=False)]
    mine, theirs = medians(1.0, *(lambda each=each: list(map(each, paths)) for each in rivals))  # type: ignore[misc]
    yield "A 12-megapixel JPEG", mine / len(paths), "RapidOCR as installed", theirs / len(paths)


def _post_processing(detector: Detector, samples: Sequence[Sample]) -> Iterator[Pair]:
    def both(name: str, pages: list[Maps], step: int) -> Pair:
        def run(extract: Callable[..., object], **options: Any) -> float:
            taken = 0.0
            for maps in pages:
                height, width = np.multiply(maps["probability"].shape, step).tolist()
                options |= {"scale_x": step, "scale_y": step, "width": width, "height": height}
                options |= {"threshold": 0.5, "min_score": 0.7, "min_size": 1, "unclip_ratio": 1.5}
                # Just written, as a backend's are. Stored maps would time the machine's memory.
                fresh = {name: each.copy() for name, each in maps.items()}
                given = fresh["probability"], fresh.get("log_distance")
                taken += milliseconds(partial(extract, *given, **options))
            return taken / len(pages)

        compiled = partial(run, _postproc.extract, straight_fill=detector.settings.straight_fill)
        usual = partial(run, reference_postprocess.extract, quads=False)
        mine, theirs = np.median([(compiled(), usual()) for _ in range(9)], axis=0)
        return f"Post-processing {name}", mine, "OpenCV and pyclipper", theirs

    pictures = [read_picture(sample.picture) for sample in samples[:40]]
    real = [run_tiled(detector.backend, each) for each in pictures]
    yield both("the set's maps", real, round(len(pictures[0]) / len(real[0]["probability"])))
    word = np.zeros((12, 32), np.float32)
    word[4:8, 3:29] = 1
    for rows in (15, 150):
        page = np.asarray(cv2.GaussianBlur(np.tile(word, (rows, 40)), (3, 3), 0.6), np.float32)
        yield both(f"{40 * rows:,} words", [{"probability": page}], 2)


def _sizes(engine: Path, sample: Sample) -> Iterator[Pair]:
    """Each stream has a new detector, so the first pictures pay for all that it compiles."""
    rng, whole = np.random.default_rng(0), read_picture(sample.picture)
    detectors = Detector(engine), Detector(engine)
    for name in ("A megapixel, in 200 sizes", "A megapixel, in 200 more"):
        taken, pixels = np.zeros(2), np.zeros(2)
        for sizes in rng.integers((500, 400), (1200, 800), (40, 5, 2)).tolist():
            for i, turn in enumerate((sizes, [(850, 600)] * len(sizes))):
                for width, height in turn:
                    taken[i] += milliseconds(partial(detectors[i], resize(whole, width, height)))
                    pixels[i] += width * height
        mixed, fixed = 1e6 * taken / pixels
        yield name, mixed, "In one size", fixed


def _job(detector: Detector, *arguments: object) -> Callable[[], object]:
    """``rpt-detect``, with a model that is open already."""

    def run() -> None:
        with patch("rpt_runtime.detector.open_backend", return_value=detector.backend):
            _command(detect, *arguments)()

    return run


def _bare(detector: Detector, sources: Sequence[Path]) -> Callable[[], None]:
    """Decoding, and the runs of the network that the detector makes."""
    shapes = []

    def noting(batch: Pixels) -> Maps:
        shapes.append(batch.shape)
        return detector.backend(batch)

    noting.settings = detector.settings  # type: ignore[attr-defined]
    for source in sources:
        list(Detector(cast(Backend, noting)).stream(source))
    blank = {shape: np.zeros(shape, np.uint8) for shape in set(shapes)}

    def run() -> None:
        for page in chain.from_iterable(map(read_pages, sources)):
            detector.prefetch(page)
        for shape in shapes:
            detector.backend(blank[shape])

    return run


def _each_of(count: int, name: str, call: Any, other: str, baseline: Any) -> Pair:
    mine, theirs = medians(0, call, baseline)
    return name, mine / count, other, theirs / count


def _pictures(
    detector: Detector, labelled: Path, paths: list[Path], scratch: Path
) -> Iterator[Pair]:
    some, few, saved = paths[:100], paths[:30], scratch / "found.jsonl"
    job = partial(_job, detector)
    yield _each_of(len(some), "A picture of a folder", job(*some), _BARE, _bare(detector, some))
    for option in (["--level", "line"], ["--crops", scratch / "a"], ["--draw", scratch / "b"]):
        name = f"A picture with {option[0]}"
        yield _each_of(len(few), name, job(*few, *option), "Without", job(*few))
    detecting = milliseconds(job(*paths, "--output", saved))
    (scoring,) = medians(0, _command(evaluate, labelled, "--detections", saved))
    yield "rpt-eval, a saved result", scoring / len(paths), "Detecting it", detecting / len(paths)


def _pages(detector: Detector, paths: list[Path], scratch: Path) -> Iterator[Pair]:
    frames = [resize(read_picture(path), 1280, 720) for path in paths[:20]]
    if find_spec("av"):
        clip = scratch / "clip.mp4"
        writer = cv2.VideoWriter(str(clip), cv2.VideoWriter.fourcc(*"mp4v"), 25, (1280, 720))
        for frame in np.repeat(frames, 5, axis=0):
            writer.write(frame)
        writer.release()
        bare = _bare(detector, [clip])
        yield _each_of(5 * len(frames), "A frame of a video", _job(detector, clip), _BARE, bare)

    pdf, pages = scratch / "pages.pdf", [Image.fromarray(each) for each in frames]
    pages[0].save(pdf, save_all=True, append_images=pages[1:], resolution=200)
    read, in_memory = _job(detector, pdf), lambda: list(map(detector, frames))
    yield _each_of(len(frames), "A PDF page", read, "Its pixels", in_memory)

    once = Detector(detector.backend, scale=1)
    tiled = partial(once, np.tile(frames[0], (5, 4, 1)))
    yield _each_of(20, "One of 20, tiled", tiled, "Alone", lambda: list(map(once, frames[:1] * 20)))


def workloads(engine: Path, labelled: Path, scratch: Path) -> Table:
    detector, samples = Detector(engine), read_dataset(labelled, "test")
    paths = [sample.picture for sample in samples]
    pairs = [
        *(_large_photos(detector, samples, scratch) if find_spec("rapidocr") else ()),
        *_post_processing(detector, samples),
        *_sizes(engine, samples[0]),
        *_pictures(detector, labelled, paths, scratch),
        *_pages(detector, paths, scratch),
    ]
    return {
        name: {"ms": mine, "Beside": other, "Its ms": theirs, "Times as fast": theirs / mine}
        for name, mine, other, theirs in pairs
    }
