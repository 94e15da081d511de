"""Running a match or a tournament from start to finish, with or without a folder."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quatorze.agents.dealer import Played
from quatorze.agents.ledger import BLOCK, Ledger, LineUp
from quatorze.agents.match import MatchResult, fill_table
from quatorze.benchmarks import exports, schedule, store
from quatorze.benchmarks.engine import Engine
from quatorze.benchmarks.ratings import Ratings, Wins
from quatorze.benchmarks.schedule import Side
from quatorze.benchmarks.sprt import Sprt, Trial
from quatorze.benchmarks.tournament import TournamentResult, conclude
from quatorze.envs.errors import InputError, unknown


@dataclass
class Contest:
    engine: Engine
    sides: Sequence[Side]
    deals: int
    out: Path | None
    command: str

    @contextlib.contextmanager
    def _held(self, kind: str, line_ups: Sequence[LineUp]) -> Iterator[dict[str, dict[str, Any]]]:
        """Gives each agent's description, with the folder, if any, held and checked against it."""
        engine = self.engine
        if self.out is None and kind == "match":
            yield {}
            return
        agents = {label: one.describe() for label, one in sorted(engine.contestants.items())}
        with contextlib.ExitStack() as stack:
            for one in engine.contestants.values():
                stack.callback(one.note_play)
            if self.out:
                engine.store = stack.enter_context(store.writing(self.out, exports.OUTPUTS))
                seated = [line_up.agents for line_up in line_ups]
                engine.store.enter(
                    kind,
                    engine.dealer,
                    engine.move_timeout,
                    agents,
                    seated,
                    lambda label, stored: engine.contestants[label].was(stored),
                )
                engine.store.note(deals=self.deals, command=self.command)
                engine.store.commit()
            yield agents

    def match(self, sprt: Sprt | None) -> MatchResult:
        dealer = self.engine.dealer
        table = tuple(fill_table(range(len(self.sides)), dealer.rules.seats))
        line_ups = schedule.line_ups(self.sides, [table])
        if sprt and len(line_ups) > 1:
            raise InputError("--sprt compares single agents: more deals do not tell seeds apart")
        ledger, trial = Ledger(dealer, line_ups), sprt and Trial(sprt, dealer.rules.seats)
        with self._held("match", line_ups):
            if trial:
                self._until_known(ledger, trial)
            else:
                with contextlib.closing(self.engine.blocks(line_ups, self.deals)) as blocks:
                    for number, played in blocks:
                        ledger.add(number, played)
            labels = [side.label for side in self.sides]
            result = MatchResult.of(ledger, labels, sprt=trial and trial.to_dict())
            if self.engine.store:
                self.engine.store.note(deals=ledger.deals)
                exports.save(result, self.engine.store)
        return result

    def _until_known(self, ledger: Ledger, trial: Trial) -> None:
        parts: list[Played] = []
        with contextlib.closing(self.engine.chunks(ledger.line_ups, self.deals)) as chunks:
            for _, played in chunks:
                taken = trial.add(played.shares[:, 0].reshape(played.deals, -1).mean(axis=1))
                parts.append(played.head(taken))
                end = played.first + taken
                if trial.accepted or end == self.deals or end % BLOCK == 0:
                    ledger.add(0, Played.joined(parts))
                    parts = []
                if trial.accepted:
                    return

    def tournament(self, field: bool, pairs: bool, anchor: str | None) -> TournamentResult:
        dealer = self.engine.dealer
        # In order of label, so that the order in which agents are given changes nothing
        sides = sorted(self.sides, key=lambda side: side.label)
        labels = [side.label for side in sides]
        if anchor is not None and anchor not in labels:
            raise unknown("anchor", anchor, labels)
        hero = sides.index(self.sides[0]) if field else None
        tables = schedule.tables(len(sides), dealer.rules.seats, pairs, hero)
        line_ups = schedule.line_ups(sides, tables)
        ledger, wins = Ledger(dealer, line_ups), Wins(line_ups, self.deals)
        with self._held("tournament", line_ups) as agents:
            with contextlib.closing(self.engine.blocks(line_ups, self.deals)) as blocks:
                for number, played in blocks:
                    ledger.add(number, played)
                    wins.add(number, played.shares)
            fixed = None if anchor is None else labels.index(anchor)
            result = conclude(
                ledger,
                Ratings(wins, fixed, dealer.key("bootstrap") % 2**64),
                sides,
                format="field" if field else "round robin",
                anchor=anchor,
                agents=agents,
                command=self.command,
            )
            if self.engine.store:
                from quatorze.benchmarks.report import write_report  # matplotlib is slow to import

                self.engine.store.commit()
                exports.save(result, self.engine.store)
                write_report(result, self.engine.store, line_ups, labels)
        return result
