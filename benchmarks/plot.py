"""Accuracy against speed: a point for each rival on each set."""

from pathlib import Path

from matplotlib.figure import Figure

from timing import Table


def plot(sets: dict[str, Table], hardware: str, path: Path) -> None:
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.subplots()
    points = {
        title: {name: (1000 / row["Mean ms"], row["Coverage F"]) for name, row in table.items()}
        for title, table in sets.items()
    }
    for title, rivals in points.items():
        axes.plot(*zip(*sorted(rivals.values()), strict=True), color="0.8", zorder=1)
        place = min(rivals.values())
        name = title.split("/")[0]
        axes.annotate(name, place, (-7, -3), textcoords="offset points", size=9, ha="right")
    for name in next(iter(points.values())):
        axes.scatter(*zip(*(each[name] for each in points.values()), strict=True), label=name)
    axes.set(xscale="log", xlabel="Pictures a second, file to polygons", ylabel="Coverage F")
    axes.set_xticks([n for n in (1, 2, 5, 10, 20, 50, 100, 200, 500) if n < 2 * axes.get_xlim()[1]])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_xlim(left=min(x for each in points.values() for x, _ in each.values()) / 1.8)
    axes.set_title(hardware, size=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)
