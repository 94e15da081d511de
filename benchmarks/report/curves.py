"""Learning curves with bands, in panels that share a legend."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from quatorze.benchmarks.report.charts import STYLE
from quatorze.envs.io.files import write_atomically

_PANELS_ACROSS, _LEGEND_LINE = 3, 60
_DASHES, _MARKERS = ("-", "--", ":", "-."), "os^Dv<>"


class Point(NamedTuple):
    """A point of the curve `label`, in the panel `measure`. Its band is from `low` to `high`."""

    label: str
    measure: str
    steps: int
    value: float
    low: float | None = None
    high: float | None = None


def save_curves(stem: Path, points: Sequence[Point], title: str, caveats: Sequence[str]) -> None:
    """Write `stem` as PDF and PNG."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = _figure(points, title, caveats)
        metadata = {"Creator": "quatorze", "CreationDate": None}
        figure.savefig(pdf := io.BytesIO(), format="pdf", metadata=metadata)
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    write_atomically(stem.with_suffix(".pdf"), pdf.getvalue())
    write_atomically(stem.with_suffix(".png"), png.getvalue())


def _figure(points: Sequence[Point], title: str, caveats: Sequence[str]) -> Figure:
    curves: dict[str, dict[str, list[Point]]] = {}
    for point in points:
        curves.setdefault(point.measure, {}).setdefault(point.label, []).append(point)
    labels = list(dict.fromkeys(point.label for point in points))
    across, down = min(len(curves), _PANELS_ACROSS), -(-len(curves) // _PANELS_ACROSS)
    width = 3 + 3.2 * across
    names = [textwrap.fill(label, _LEGEND_LINE) for label in labels]
    columns = max(1, int(width / (0.8 + 0.085 * min(max(map(len, labels)), _LEGEND_LINE))))
    heading = [textwrap.fill(line, int(13 * width)) for line in (title, *caveats)]
    lines = "\n".join(heading).count("\n") + "\n".join(names).count("\n") / columns
    figure = Figure((width, 0.6 + 3.1 * down + 0.22 * lines), layout="constrained")
    figure.suptitle("\n".join(heading), x=0.01, ha="left", size=9)
    handles = {}
    for place, (measure, by_label) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(down, across, place)
        for label, curve in by_label.items():
            number, steps = labels.index(label), [point.steps for point in curve]
            (handles[label],) = axes.plot(
                steps,
                [point.value for point in curve],
                color=f"C{number % 10}",
                linestyle=_DASHES[number // 10 % len(_DASHES)],
                marker=_MARKERS[number % len(_MARKERS)],  # for a page without colour
                markersize=3.5,
                markevery=1 + len(curve) // 25,
            )
            bands = [(p.steps, p.low, p.high) for p in curve if p.low is not None]
            if bands:
                at, lows, highs = zip(*bands, strict=True)
                axes.fill_between(at, lows, highs, color=f"C{number % 10}", alpha=0.18, linewidth=0)
        _scale(axes, [point for curve in by_label.values() for point in curve])
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params("x", nbins=6)
        axes.set(xlabel="training steps", ylabel=textwrap.fill(measure, 40), axisbelow=True)
        axes.grid()
    if len(labels) > 1:
        shown = [handles[label] for label in labels]
        figure.legend(shown, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _scale(axes: Axes, points: Sequence[Point]) -> None:
    values = [point.value for point in points]
    least, most = min(values), max(values)
    if "exploitability" in points[0].measure and 0 < 10 * least < most:
        axes.set(yscale="log", ylim=(least / 2, most * 1.5))
        axes.yaxis.set(minor_formatter=NullFormatter(), major_formatter="{x:g}")
        if most < 1000 * least:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        return
    # Untrained networks differ so much that their band would flatten all the rest.
    values += [end for p in points if p.steps for end in (p.low, p.high) if end is not None]
    if margin := (max(values) - min(values)) / 20:
        axes.set_ylim(min(values) - margin, max(values) + margin)
