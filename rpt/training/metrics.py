"""A run's curves, as JSON Lines and for TensorBoard."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


def log_metrics(out: Path, record: dict[str, Any]) -> None:
    with (out / "metrics.jsonl").open("a", encoding="utf-8") as log:
        log.write(json.dumps(record) + "\n")
    curves = {name: record[name] for name in ("rate", "crops_a_second")}
    curves |= {f"loss/{name}": value for name, value in record["losses"].items()}
    for name, counts in record.get("validation", {}).items():
        curves |= {f"{measure} F/{name}": counts[measure]["f"] for measure in ("iou", "coverage")}
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in curves.items()]
    event = Event(wall_time=time.time(), step=record["step"], summary=Summary(value=values))
    # One file that a resumed run appends to. SummaryWriter would put the machine's name in its own.
    with (out / "curves.tfevents").open("ab") as file:
        RecordWriter(file).write(event.SerializeToString())
