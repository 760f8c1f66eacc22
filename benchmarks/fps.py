"""How fast RPT is on this machine, beside RapidOCR's default detector.

\b
    python benchmarks/fps.py                        # on generated pictures
    python benchmarks/fps.py data/icdar2015/test    # on labelled sets
    python benchmarks/fps.py --part workloads       # folders, video, large photos and more

Rivals take turns, so that their ratio holds on a noisy machine.
"""

import json
import os
import platform
import tempfile
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import networks
import processes
from race import PEER, PEER_AT_BEST, Rival, ours, peer, race, stages
from rpt.data.datasets import read_dataset
from rpt.synth.generate import make_picture, write_picture
from rpt.synth.resources import Resources
from rpt_runtime import Detector
from rpt_runtime.backends.opening import BUNDLED, installed_backends
from rpt_runtime.backends.openvino_cpu import shared_core
from rpt_runtime.console import command_app, one_line_errors, say
from rpt_runtime.files import atomic
from timing import Table, print_table
from workloads import workloads

GENERATED, SEED = 50, 12345  # no model is trained on this seed

app = command_app()


class Part(Enum):
    RACE = "race"
    NETWORK = "network"
    PROCESS = "process"
    WORKLOADS = "workloads"
    EXPORT = "export"
    TRAINING = "training"
    PAPERS = "papers"


def hardware() -> str:
    name = platform.processor() or platform.machine()
    if "openvino" in installed_backends():
        name = shared_core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


def rivals_of(engines: list[Path], all_backends: bool) -> dict[str, Rival]:
    rivals: dict[str, Rival] = {}
    for engine in engines:
        label, detectors = "RPT" if engine == BUNDLED else engine.name, [Detector(engine)]
        if all_backends and engine.suffix.lower() == ".onnx":
            others = [name for name in installed_backends() if name != detectors[0].backend.name]
            detectors += [Detector(engine, backend=name, device="cpu") for name in others]
        rivals |= {f"{label} on {each.backend.name}": ours(each) for each in detectors}
    if not find_spec("rapidocr"):
        say("RapidOCR is not installed, so there is no ratio; run: pip install '.[bench]'")
        return rivals
    rivals[PEER] = peer(on_openvino=False)
    return rivals | ({PEER_AT_BEST: peer(True)} if "openvino" in installed_backends() else {})


@app.command(help=__doc__)
@one_line_errors
def main(
    sets: Annotated[list[Path] | None, typer.Argument(help="Labelled sets.")] = None,
    engine: Annotated[Path, typer.Option(show_default="the bundled model")] = BUNDLED,
    rival: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Race this model too. Repeatable.")
    ] = None,
    part: Annotated[
        list[Part] | None, typer.Option(help="Repeatable.  [default: race, network and process]")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Pictures of each set.")] = None,
    all_backends: Annotated[
        bool, typer.Option("--all-backends", help="Race the model on each installed backend.")
    ] = False,
    output: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="For fps.json and fps.png.")
    ] = Path("runs/benchmark"),
) -> None:
    parts = part or [Part.RACE, Part.NETWORK, Part.PROCESS]
    print(machine := hardware())
    output.mkdir(parents=True, exist_ok=True)
    tables: dict[str, Table] = {}

    def show(title: str, table: Table) -> Table:
        tables[title] = table
        print_table(title, table)
        with atomic(output / "fps.json") as draft:
            draft.write_text(json.dumps({"hardware": machine, "tables": tables}, indent=1))
        return table

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not sets:
            resources, sets = Resources.load(), [scratch / "generated" / "test"]
            for index in range(limit or GENERATED):
                write_picture(make_picture(resources, SEED, index), sets[0])
        named = {"/".join(s.resolve().parts[-2:]): read_dataset(s, "test")[:limit] for s in sets}
        first = next(iter(named.values()))
        if Part.RACE in parts:
            detector = Detector(engine)
            rivals = rivals_of([engine, *(rival or [])], all_backends)
            raced = {title: show(title, race(rivals, each)) for title, each in named.items()}
            show("Stages", {title: stages(detector, each[:100]) for title, each in named.items()})
            if find_spec("matplotlib"):
                from plot import plot

                plot(raced, machine, output / "fps.png")
        if Part.NETWORK in parts:
            show("The network alone", networks.precisions(engine, scratch))
        if Part.PROCESS in parts:
            show(
                "A new process, one picture", processes.detecting(first[0].picture, engine, scratch)
            )
        if Part.WORKLOADS in parts:
            show("Workloads", workloads(engine, sets[0], scratch))
        if Part.EXPORT in parts:
            show("rpt-export onnx", processes.exporting(engine, scratch))
        if Part.TRAINING in parts:
            from steps import training

            show("A step of rpt-train", training(first[:100], scratch))
        if Part.PAPERS in parts:
            show("The papers' networks", networks.papers())
    say(f"\nthe figures are in {output}")


if __name__ == "__main__":
    app()
