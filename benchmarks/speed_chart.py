"""Draws the README's chart from the figures that local_hosts.py has saved.

python benchmarks/speed_chart.py FOLDER [--output docs/speed.png]
"""

import argparse
import json
from pathlib import Path

from local_hosts import FREE, OURS, OWN
from matplotlib.figure import Figure

COLOURS = {FREE: "#9aa0a6", OWN: "#e8a33d", OURS: "#1f6fb4"}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/speed.png")
    args = parser.parse_args()

    paths = sorted(args.folder.glob("*.json"), key=lambda path: path.stem.lower())
    if not paths:
        parser.error(f"{args.folder} has no figures: run local_hosts.py with --save first")
    figure = Figure(figsize=(7.2, 0.5 + 1.15 * len(paths)), layout="constrained")
    rows = figure.subplots(len(paths), squeeze=False)[:, 0]
    for axes, path in zip(rows, paths, strict=True):
        saved = json.loads(path.read_text())
        speeds = {mode: saved[mode] for mode in COLOURS if mode in saved}
        bars = axes.barh(list(speeds), speeds.values(), color=list(map(COLOURS.get, speeds)))
        ratios = (
            "" if mode == FREE else f"  ({saved[mode] / saved[FREE]:.2f}x)" for mode in speeds
        )
        labels = [
            f"{speed:.1f}{ratio}" for speed, ratio in zip(speeds.values(), ratios, strict=True)
        ]
        axes.bar_label(bars, labels, padding=4)
        axes.set(xlim=(0, 1.25 * max(speeds.values())), xticks=[])
        axes.set_title(path.stem, loc="left", fontweight="bold")
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    rows[-1].set_xlabel("Tokens a second. Each host has its own scale")
    figure.savefig(args.output, dpi=110)


if __name__ == "__main__":
    main()
