"""Draws the benchmark's charts."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

# For each panel's title, each engine's seconds at each size.
Curves = dict[str, dict[str, dict[int, float]]]
# For each thread count and peer, each model's speed.
Speeds = dict[int, dict[str, dict[str, float]]]

# Text stays text, so that a chart is small and can be searched.
rcParams["svg.fonttype"] = "none"


def plot_sweep(curves: Curves, axis: str, columns: int, path: Path) -> None:
    """Time against size, with a panel for each model and thread count."""
    rows = -(-len(curves) // columns)
    figure = Figure(figsize=(4.5 * columns, 3 * rows), layout="constrained")
    for index, (title, engines) in enumerate(curves.items(), 1):
        panel = figure.add_subplot(rows, columns, index, title=title, xlabel=axis, ylabel="ms")
        for engine, seconds in engines.items():
            panel.loglog(list(seconds), [1e3 * s for s in seconds.values()], ".-", label=engine)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.legend()
    figure.savefig(path)


def plot_speeds(speeds: Speeds, path: Path) -> None:
    """A bar for each model and peer, with a panel for each thread count."""
    figure = Figure(figsize=(5 * len(speeds), 4.5), layout="constrained")
    panels = figure.subplots(1, len(speeds), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (threads, peers) in zip(panels, speeds.items(), strict=True):
        models, height = list(peers["ORT"]), 0.8 / len(peers)
        for index, (peer, own) in enumerate(peers.items()):
            places = [models.index(model) + index * height for model in own]
            panel.barh(places, [s - 1 for s in own.values()], height, left=1, label=peer)
        panel.set_yticks([row + 0.4 - height / 2 for row in range(len(models))], models)
        panel.set(title=f"threads={threads}", xlabel="the peer's time over Stickle's")
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.axvline(1, color="black", linewidth=0.8)
    panels[0].invert_yaxis()
    panels[-1].legend()
    figure.savefig(path)
