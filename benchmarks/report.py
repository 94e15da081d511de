"""A tournament's report: one HTML file that needs no network, with its figures saved beside it."""

import base64
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from quatorze.agents.ledger import LineUp
from quatorze.benchmarks import findings
from quatorze.benchmarks.charts import charts, heat
from quatorze.benchmarks.exports import FIGURES, REPORT, dealer_of, record_in, write_csv
from quatorze.benchmarks.store import Store
from quatorze.benchmarks.tournament import TournamentResult
from quatorze.benchmarks.viewer import games_section
from quatorze.envs.files import make_folder, write_atomically
from quatorze.envs.game import Game
from quatorze.envs.games import definition
from quatorze.envs.records import from_record

_SAMPLES, _FORFEITS = 6, 4
_LONGEST_SAMPLE = 1500  # actions; a longer game would make the page slow to write and to open


def _samples(
    result: TournamentResult, store: Store, line_ups: Sequence[LineUp], labels: Sequence[str]
) -> Iterator[tuple[str, Game]]:
    """The first deal of the best agents' line-ups, from each seat, and then some forfeits."""
    ranks = {row.agent: rank for rank, row in enumerate(result.standings)}
    best = sorted(line_ups, key=lambda one: sorted(ranks[labels[side]] for side in set(one.sides)))
    dealer = dealer_of(store)
    for agents, _, _ in best[: max(1, _SAMPLES // result.players)]:
        played = store.read(agents, 0)
        for game in range(result.players):
            record = record_in(dealer, agents, played, game, _LONGEST_SAMPLE)
            yield f"{record['note']} (t{store.line_ups[agents]}g{game})", from_record(record, 0)
    for fault in result.faults[:_FORFEITS]:
        if len(fault["record"]["moves"]) <= _LONGEST_SAMPLE:
            yield fault["record"]["note"], from_record(fault["record"], 0)


def write_report(
    result: TournamentResult, store: Store, line_ups: Sequence[LineUp], labels: Sequence[str]
) -> None:
    figures, pictures = make_folder(store.path.parent / FIGURES), {}
    for ending in (".svg", ".csv"):  # an earlier command's curve would now mislead
        (figures / f"training{ending}").unlink(missing_ok=True)
    for name, chart in charts(result).items():
        write_atomically(figures / f"{name}.svg", chart.svg)
        write_csv(figures / f"{name}.csv", chart.rows)
        pictures[name] = "data:image/svg+xml;base64," + base64.b64encode(chart.svg).decode()
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("report.html").render(
        result=result,
        title=definition(result.game).title,
        version=metadata.version("quatorze"),
        findings=findings,
        pictures=pictures,
        cells={(pairing.agent, pairing.against): pairing for pairing in result.pairings},
        heat=heat,
        games=games_section(list(_samples(result, store, line_ups, labels))),
    )
    write_atomically(store.path.parent / REPORT, page.encode())
