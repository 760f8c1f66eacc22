"""Clocks and tables that the parts of the benchmark share."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Row = dict[str, Any]
Table = dict[str, Row]


def milliseconds(call: Callable[[], object]) -> float:
    """Every backend returns its maps on the host, so a GPU has finished when a call has."""
    began = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - began)


def in_turns(calls: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, list[float]]:
    """Warm each call up, then time it for about `seconds`, in three turns."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(4):
        for name, call in calls.items():
            end = time.perf_counter() + seconds / 3
            taken = [milliseconds(call)]
            while time.perf_counter() < end:
                taken.append(milliseconds(call))
            times[name] += taken if turn else []
    return times


def medians(seconds: float, *calls: Callable[[], object]) -> list[float]:
    times = in_turns({str(i): call for i, call in enumerate(calls)}, seconds)
    return [float(np.median(each)) for each in times.values()]


def spread(times: list[float]) -> Row:
    return {"Median ms": np.median(times), "95th ms": np.percentile(times, 95)}


def print_table(title: str, table: Table) -> None:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.{0 if value >= 200 else 1 if value >= 2 else 2}f}"
        return str(value)

    print(f"\n| {' | '.join([title, *columns])} |\n{'|---' * (len(columns) + 1)}|")
    for name, row in table.items():
        print(f"| {' | '.join([name, *(cell(row.get(c, '')) for c in columns)])} |", flush=True)
