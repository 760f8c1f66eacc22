"""The same events as one machine gives, from the workers of a Ray cluster."""

from __future__ import annotations

import logging
import os
import pickle
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from rpt_runtime.detections import Detections
from rpt_runtime.detector import Detector
from rpt_runtime.errors import InputError, RptError
from rpt_runtime.jobs.detection import Event, Page, events
from rpt_runtime.jobs.inputs import Input
from rpt_runtime.pictures import Picture

TASK = 8  # inputs in one task, at most; a dead worker's task is done again
RETRIES = 3  # so that a file that kills every worker ends the job

# A page's detections with its file's number of pages, or why the input failed.
Outcome = tuple[Detections, int | None] | str


class Worker:
    def __init__(self, options: Mapping[str, Any], dpi: float) -> None:
        self.detector, self.dpi = Detector(**options), dpi

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[bytes]]:
        # Bytes, because Arrow's strings cannot hold every file name.
        tasks = [pickle.loads(each) for each in batch["task"]]
        starts = {source.name: start for source, start in tasks}
        outcomes: list[list[Outcome]] = []
        sources = (source for source, _ in tasks)
        for event in events(sources, self.detector, self.dpi, lambda each: starts[each.name]):
            if isinstance(event, Input):
                outcomes.append([])
            elif isinstance(event, Page):
                outcomes[-1].append((event.found, event.picture.count))
            else:
                outcomes[-1].append(event.cause)
        return {"outcomes": [pickle.dumps(each) for each in outcomes]}


def connect(address: str) -> Any:
    if not find_spec("ray"):
        raise RptError("--cluster needs Ray; in the checkout, run: pip install '.[cluster]'")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise RptError(f"no Ray cluster at {address}; start one with: ray start --head") from error
    return ray


def spread(
    address: str,
    inputs: Iterable[Input],
    options: Mapping[str, Any],
    dpi: float,
    start: Callable[[Input], int | None],
    with_pixels: bool,
) -> Generator[Event, None, None]:
    """Each worker has a `Detector` with these `options`, and sees the files at the same paths."""
    tasks = [(source, start(source)) for source in inputs]
    ray = connect(address)
    # Ray prints the news of a dead worker on standard output, where the results may be going.
    results, sys.stdout = sys.stdout, sys.stderr
    try:
        outcomes = _outcomes(ray, [task for task in tasks if task[1] is not None], options, dpi)
        for source, first in tasks:
            yield source
            if first is not None:
                pages = source.pages(first, dpi) if with_pixels and not source.problem else None
                yield from _events(source, next(outcomes), pages)
    except (ray.exceptions.RayError, ray.data.exceptions.SystemException) as error:
        raise RptError(f"the cluster failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()
        sys.stdout = results


def _outcomes(
    ray: Any, tasks: list[tuple[Input, int | None]], options: Mapping[str, Any], dpi: float
) -> Iterator[list[Outcome]]:
    from ray import data

    context = data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)

    on_gpu, cores = options["device"].startswith("cuda"), options["threads"] or 1
    resources = ray.cluster_resources()
    if on_gpu and not resources.get("GPU"):
        raise RptError("--device cuda, but the cluster has no GPU")
    if cores > max(node["Resources"].get("CPU", 0) for node in ray.nodes()):
        raise RptError(f"no machine of the cluster has {cores} cores")
    workers = int(resources["GPU"] if on_gpu else resources["CPU"] // cores)
    size = min(-(-len(tasks) // workers), TASK)
    rows = [{"task": pickle.dumps((replace(s, name=s.key), first))} for s, first in tasks]
    found = data.from_items(rows, override_num_blocks=-(-len(rows) // size)).map_batches(
        Worker,
        batch_size=None,
        compute=data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
        fn_constructor_args=({**options, "threads": cores}, dpi),
        num_cpus=cores,
        num_gpus=int(on_gpu),
        max_task_retries=RETRIES,
    )
    for row in found.iter_rows():
        yield pickle.loads(row["outcomes"])


def _events(
    source: Input, outcomes: list[Outcome], pages: Iterator[Picture] | None
) -> Iterator[Event]:
    for outcome in outcomes:
        if isinstance(outcome, str):
            yield InputError(source.name, outcome)
            continue
        found, count = outcome
        size = found.width, found.height
        blank = Picture(source.name, size, None, index=found.index, count=count, time=found.time)
        yield Page(next(pages) if pages else blank, replace(found, source=source.name))
