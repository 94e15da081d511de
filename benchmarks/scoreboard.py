"""The scoreboard: a folder of entries, and the page and the table that are made from it."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from quatorze.benchmarks.stats.means import ALPHA, Variance, holm, p_value
from quatorze.benchmarks.tracks import OPPONENTS, PROTOCOL, TRACKS, BenchmarkEntry
from quatorze.support.errors import InputError, one_of
from quatorze.support.files import read_text, write_atomically
from quatorze.support.report import Report, Table, numbers_of, with_interval
from quatorze.support.stored import blaming, read_stored

DIVISIONS = "3M", "Open"
MAX_ENTRIES = 1000
_MAX_PAGE_BYTES = 2**24
_BEGIN, _END = "<!-- scoreboard -->", "<!-- end of the scoreboard -->"
_BETWEEN = re.compile(f"{_BEGIN}.*?{_END}", re.S)


@dataclass(frozen=True, kw_only=True)
class Row(BenchmarkEntry):
    """An entry as its file has it, with the release of `quatorze` that made it."""

    quatorze: str


def read_entry(path: Path) -> Row:
    row = read_stored(path, BenchmarkEntry.FORMAT, Row)
    with blaming(path):
        if row.protocol != PROTOCOL:
            raise InputError(f"it is of protocol {row.protocol}, and this is protocol {PROTOCOL}")
        if one_of("track", row.track, TRACKS) != row.track:
            raise InputError(f"track: write {row.track.strip().lower()}")
        track = TRACKS[row.track]
        if (row.score is not None, row.exploitability is None) != (bool(track.deals),) * 2:
            raise InputError(f"it needs {'a score' if track.deals else 'an exploitability'} alone")
        if not row.interval[0] <= row.value <= row.interval[1]:
            raise InputError("interval: it does not hold the result")
        if not min(1, track.deals) <= row.deals <= track.deals:
            raise InputError(f"deals: the track has {track.deals:,}, not {row.deals:,}")
        if track.deals and set(row.opponents) != set(OPPONENTS):
            raise InputError(f"opponents: they are {' and '.join(OPPONENTS)}")
        if track.deals and abs(statistics.fmean(row.opponents.values()) - row.value) > 1e-6:
            raise InputError("score: it is not the mean of the scores against the opponents")
        if not row.cost.strip():
            raise InputError("cost: an entry must state it. Give --cost to evaluate")
    return row


@dataclass(frozen=True)
class Scoreboard:
    """The entries of a folder, by track and then best first."""

    rows: list[Row]

    @classmethod
    def read(cls, folder: Path) -> "Scoreboard":
        paths = [path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() == ".json"]
        if not 1 <= len(paths) <= MAX_ENTRIES:
            raise InputError(f"{folder} must hold 1 to {MAX_ENTRIES:,} entries, not {len(paths):,}")
        found: dict[tuple[str, str], tuple[Path, Row]] = {}
        for path in paths:
            row = read_entry(path)
            if (other := found.setdefault((row.track, row.agent), (path, row))[0]) != path:
                raise InputError(f"{other} and {path} both enter {row.agent!r} on {row.track}")
        rows = [row for _, row in found.values()]
        rows.sort(key=lambda row: row.value if row.score is None else -row.value)
        return cls(sorted(rows, key=lambda row: list(TRACKS).index(row.track)))

    def on(self, track: str) -> list[Row]:
        return [row for row in self.rows if row.track == track]

    def report(self) -> Report:
        return Report(
            f"The scoreboard of protocol {PROTOCOL}. Intervals are 95%.",
            [_table(track, rows) for track in TRACKS if (rows := self.on(track))],
            documents=[row.to_dict() | {"quatorze": row.quatorze} for row in self.rows],
            rows=[numbers_of(row) for row in self.rows],
            caveats=[
                f"{row.agent} on {row.track}: {line}" for row in self.rows for line in row.caveats
            ],
        )

    def summary(self) -> Table:
        """The best entry of each division on each track. One on a few deals could lead by luck."""

        def best(track: str, division: str) -> str:
            whole = (row for row in self.on(track) if row.is_whole)
            row = next((row for row in whole if row.division == division), None)
            return f"{with_interval(row.value, row.interval)} {row.agent}" if row else "no entry"

        rows = [[track, *(best(track, division) for division in DIVISIONS)] for track in TRACKS]
        note = "Scores are the mean against heuristic and pretrained. On mini, lower is better."
        return Table(
            "The best entries on all the deals", ["track", *DIVISIONS], rows, note, labels=3
        )

    def write(self, page: Path | None, readme: Path | None) -> None:
        """Put the tables between the markers of each file. A page that is new gets the markers."""
        curves = page.with_suffix(".png") if page and any(row.curve for row in self.rows) else None
        texts = {}
        if page:
            picture = f"\n![Learning curves]({curves.name})\n" if curves else ""
            texts[page] = _with_tables(page, self.report().markdown() + picture)
        if readme:
            texts[readme] = _with_tables(readme, self.summary().markdown() + "\n")
        for path, text in texts.items():
            write_atomically(path, text.encode())
        if curves:
            self._draw(curves)

    def _draw(self, file: Path) -> None:
        from quatorze.benchmarks.report.charts import Point, save_curves  # It is slow to import.

        points = [
            Point(row.agent, f"{row.track}: {measure}", steps, value)
            for row in self.rows
            for measure, curve in row.curve.items()
            for steps, value in curve
        ]
        save_curves([file], points, "Each entry's own evaluations in training, over its seeds.")


def _with_tables(path: Path, tables: str) -> str:
    text = read_text(path, _MAX_PAGE_BYTES) if path.exists() else f"{_BEGIN}{_END}\n"
    if not _BETWEEN.search(text):
        raise InputError(f"{path} needs the lines {_BEGIN} and {_END}, to mark its tables")
    return _BETWEEN.sub(lambda _: f"{_BEGIN}\n{tables}{_END}", text, count=1)


def _table(track: str, rows: Sequence[Row]) -> Table:
    alike = _not_told_apart(rows)
    cells = [
        [
            f"{rank} {row.agent}",
            row.division + (", declared" if row.declared and row.division != "Open" else ""),
            "; ".join([row.cost, *(f"{name}={value}" for name, value in row.settings.items())]),
            with_interval(row.value, row.interval),
            *(f"{row.opponents[name]:.3f}" for name in OPPONENTS if row.opponents),
            "all" if row.is_whole else f"the first {row.deals:,}",
            ", ".join(map(str, alike[rank])),
            row.quatorze,
        ]
        for rank, row in enumerate(rows, 1)
    ]
    results = ["score", *OPPONENTS] if TRACKS[track].deals else ["exploitability"]
    header = ["agent", "division", "cost", *results, "deals", "not told apart from", "release"]
    return Table(track, header, [[" ".join(c.split()) for c in row] for row in cells], labels=3)


def _not_told_apart(rows: Sequence[Row]) -> dict[int, list[int]]:
    """By rank, the other ranks. The rows count as independent, though shared deals help them."""
    pairs = list(combinations(range(len(rows)), 2))
    tests = [
        p_value(
            rows[one].value - rows[other].value,
            [Variance(*source) for source in (*rows[one].variances, *rows[other].variances)],
        )
        for one, other in pairs
    ]
    alike: dict[int, list[int]] = {rank: [] for rank in range(1, len(rows) + 1)}
    for (one, other), p in zip(pairs, holm(tests), strict=True):
        if p >= ALPHA:
            alike[one + 1].append(other + 1)
            alike[other + 1].append(one + 1)
    return alike
