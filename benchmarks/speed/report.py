"""The results as tables, as a page and as a plot."""

import io
import re
from collections.abc import Iterator

from quatorze.benchmarks.speed.parts import FILLING
from quatorze.benchmarks.speed.run import SpeedResults, SpeedRow, Summary
from quatorze.benchmarks.speed.timing import GAMES

START, END = "<!-- quatorze bench: start -->", "<!-- quatorze bench: end -->"
_HEADER = ("work", "ours", "games/s", "beside", "theirs", "games/s", "ratio")
_PLOTTED = ("pettingzoo", "batch", "kernel", "vecenv")


def short(value: float) -> str:
    """The value to three significant figures."""
    value = float(f"{value:.3g}")
    return f"{value / 1e6:g} M" if value >= 1e6 else f"{value:,g}"


def _with_range(summary: Summary | None, unit: str) -> str:
    if summary is None:
        return "not measured"
    half = (summary.most - summary.least) / 2
    return f"{short(summary.median)}{unit}" + (
        f" ±{half / summary.median:.0%}" if half and summary.median else ""
    )


def _cells(row: SpeedRow) -> list[str]:
    ours, theirs = (
        short(games) if games and row.unit != GAMES else ""
        for games in (row.our_games_per_second, row.their_games_per_second)
    )
    return [
        row.work,
        _with_range(row.ours, f" {row.unit}"),
        ours,
        row.beside or "",
        _with_range(row.theirs, "") if row.beside else "",
        theirs,
        _with_range(row.ratio, "x") if row.ratio else "",
    ]


def tables(results: SpeedResults) -> Iterator[tuple[str, tuple[str, ...], list[tuple[str, ...]]]]:
    """The title, header and rows of each part, without the columns that it leaves empty."""
    for part, title in results.titles.items():
        cells = [_cells(row) for row in results.rows if row.part == part]
        columns = [column for column in zip(_HEADER, *cells, strict=True) if any(column[1:])]
        header, *rows = zip(*columns, strict=True)
        yield title, header, rows


def method(results: SpeedResults) -> str:
    machine = ", ".join(f"{name} {value}" for name, value in results.machine.items())
    return (
        f"Medians of {results.rounds} rounds of {results.seconds:g} s; ± is half the range. "
        f"Measured with {machine}."
    )


def markdown(results: SpeedResults) -> str:
    blocks = [method(results)]
    for title, header, rows in tables(results):
        lines = [header, ["---"] * len(header), *rows]
        blocks += [f"### {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join(blocks)


def with_tables(page: str, results: SpeedResults) -> str:
    """The page, with these results between its two markers."""
    between = re.compile(f"(?<={START}).*?(?={END})", re.DOTALL)
    return between.sub(lambda _: f"\n\n{markdown(results)}\n\n", page)


def _bars(results: SpeedResults, part: str) -> tuple[str, list[tuple[str, Summary, str]]]:
    """The part's main unit, and each bar's name, size and colour. A shared peer appears once."""
    rows = [row for row in results.rows if row.part == part]
    rows = [row for row in rows if row.unit == rows[0].unit]
    bars = [(row.work, row.ours, "#1f6f54") for row in rows]
    peers = [row for row in rows if row.beside not in (None, FILLING)]  # it would dwarf the rest
    shared = len({row.theirs for row in peers}) == len({row.beside for row in peers})
    for row in peers:
        bars.append((f"{row.beside}{'' if shared else f' ({row.work})'}", row.theirs, "#9aa3ad"))
    return rows[0].unit, [
        (name, size, colour) for name, size, colour in dict.fromkeys(bars) if size
    ]


def plot(results: SpeedResults) -> bytes:
    """A PNG of our rates beside the peers'. If none of those parts ran, it shows the others."""
    from matplotlib.figure import Figure

    parts = [part for part in results.titles if part in _PLOTTED] or list(results.titles)
    panels = [(part, *_bars(results, part)) for part in parts]
    heights = [len(bars) + 1 for _, _, bars in panels]
    figure = Figure((9, 0.27 * sum(heights) + 0.5 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (part, unit, bars) in zip(grid[:, 0], panels, strict=True):
        for place, (_, summary, colour) in enumerate(bars):
            axes.barh(place, summary.median, color=colour)
            axes.hlines(place, summary.least, summary.most, color="black", linewidth=1)
            label, end = short(summary.median), (summary.most, place)
            axes.annotate(label, end, (4, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(bars)), [name for name, _, _ in bars])
        axes.set_title(f"{results.titles[part]} ({unit})", loc="left", fontsize=11, weight="bold")
        axes.set_xticks([])
        axes.margins(x=0.12)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100, bbox_inches="tight")
    return picture.getvalue()
