"""A run's learning curve."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from quatorze.envs.core.registry import definition
from quatorze.training.run.config import Config
from quatorze.training.run.progress import TrainingState


def plot_curve(config: Config, state: TrainingState) -> bytes:
    evaluations = state.evaluations
    spec = definition(config.game)
    seats = spec.rules.parse(config.rules).seats
    panels = 2 if state.exploitability else 1
    figure = Figure(figsize=(6.4 * panels, 3.6), dpi=110)
    figure.subplots_adjust(0.11 / panels, 0.14, 1 - 0.03 / panels, 0.9)
    axes = figure.add_subplot(1, panels, 1)
    for opponent in dict.fromkeys(row.opponent for row in evaluations):
        rows = [row for row in evaluations if row.opponent == opponent]
        steps = [row.steps for row in rows]
        label = "against " + opponent.replace("$", r"\$")  # or Matplotlib reads it as TeX
        axes.plot(steps, [row.score for row in rows], marker=".", label=label)
        axes.fill_between(steps, [row.low for row in rows], [row.high for row in rows], alpha=0.2)
    pairs = zip(evaluations, state.cut_short, strict=True)
    if marked := [(row.steps, row.score) for row, cut_short in pairs if cut_short]:
        axes.plot(*zip(*marked, strict=True), "kx", label="some games cut short")
    axes.axhline(1 / seats, color="grey", linestyle=":", label="even share")
    title = f"{spec.title}, {seats} players, seed {config.seed}"
    axes.set(title=title, xlabel="steps", ylabel="score, with 95% interval")
    axes.legend(loc="lower right")
    if state.exploitability:
        axes = figure.add_subplot(1, 2, 2, yscale="log", xlabel="steps")
        at, drawn, likeliest = zip(*state.exploitability, strict=True)
        axes.plot(at, drawn, marker=".", label="as drawn")
        axes.plot(at, likeliest, marker=".", label="by its likeliest action")
        axes.set(title="Exact exploitability", ylabel=f"reward ({config.reward})")
        axes.legend(loc="upper right")
    for axes in figure.axes:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
