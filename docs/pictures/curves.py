"""Draws curves.png from training runs: python docs/pictures/curves.py RUN..."""

import csv
import sys
import tomllib
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

import quatorze

figure = Figure(figsize=(9, 3.2), dpi=100, layout="constrained")
panels = dict(zip(quatorze.GAMES, figure.subplots(1, 2), strict=True))
for run in map(Path, sys.argv[1:]):
    config = tomllib.loads((run / "config.toml").read_text())
    rows = list(csv.DictReader((run / "evaluations.csv").read_text().splitlines()))[1:]
    steps, score, low, high = (
        [float(row[key]) for row in rows] for key in ("steps", "score", "low", "high")
    )
    panels[config["game"]].plot(steps, score, marker=".", label=f"seed {config['seed']}")
    panels[config["game"]].fill_between(steps, low, high, alpha=0.12)
for game, axes in panels.items():
    axes.set(title=quatorze.definition(game).title, xlabel="steps", ylabel="score against greedy")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
figure.savefig(Path(__file__).with_suffix(".png"))
