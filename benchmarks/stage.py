"""Where chunks of deals are played: the same in the caller's process, a worker or a Ray node."""

import contextlib
import secrets
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from quatorze.agents.dealer import Dealer, MatchRoom, Played
from quatorze.benchmarks.contestants import Contestant, Parcel, borrowed_generators
from quatorze.benchmarks.identity import Digest
from quatorze.benchmarks.players import KILLED, Host, Player, Sandbox
from quatorze.envs.errors import InputError

_LOADING = threading.Lock()  # a room loads its kernels, which one thread at a time must do


class Chunk(NamedTuple):
    agents: tuple[str, ...]
    first: int
    deals: int


class Terms(NamedTuple):
    dealer: Dealer
    move_timeout: float | None
    keep_actions: bool


@dataclass(frozen=True)
class Job:
    """All that a worker needs, and hashes to show that it has the same code as the caller."""

    terms: Terms
    parcels: dict[str, Parcel]
    hashes: dict[str, str]  # by built-in agent, and under "" of the rules
    token: str = field(default_factory=secrets.token_hex)

    @classmethod
    def of(cls, terms: Terms, contestants: Mapping[str, Contestant], far: bool) -> "Job":
        digest = Digest(terms.dealer)
        hashes = {label: digest(one.agent) for label, one in contestants.items() if one.ours}
        parcels = {label: one.parcel(far) for label, one in contestants.items()}
        return cls(terms, parcels, hashes | {"": str(terms.dealer.definition.rules_version)})


class Stage:
    """Give it the contestants in the caller's process, and the job in any other."""

    def __init__(self, terms: Terms, cast: Mapping[str, Contestant] | Job) -> None:
        self._terms, self._cast = terms, cast
        self._players: dict[tuple[str, int], Any] = {}
        self._room: MatchRoom | None = None
        self._seated = Chunk((), 0, 0)
        self._check("", str(terms.dealer.definition.rules_version))

    def _check(self, label: str, found: str) -> None:
        if isinstance(self._cast, Job) and self._cast.hashes[label] != found:
            raise InputError(
                f"a worker has other code for {label or 'the rules'}: every machine needs the "
                "same versions of quatorze and Python"
            )

    def _player(self, label: str, copy: int) -> Any:
        """An agent that sits twice at a table is two players, so that no card passes between."""
        dealer, timeout, _ = self._terms
        if isinstance(self._cast, Job):
            parcel = self._cast.parcels[label]
            if not (parcel.ours or parcel.way == "compiled"):
                return Player(label, parcel.way, Sandbox(parcel, dealer, timeout))
            agent, way = parcel.open(), parcel.way
            if parcel.ours:
                self._check(label, Digest(dealer)(agent))
        else:
            one = self._cast[label]
            if not (one.ours or one.policy) and (one.name or timeout):
                return Player(label, one.way, Sandbox(one.parcel(False), dealer, timeout))
            agent, way = one.twin() if copy and not one.policy else one.agent, one.way
        if hasattr(agent, "check"):
            agent.check(dealer.definition, dealer.rules)
        return agent if way == "compiled" else Player(label, way, Host(agent, copies=False))

    def play(self, chunk: Chunk) -> Played:
        played = self._play(chunk)
        # Such signals may have come from outside, so the agent gets a second chance.
        outside = KILLED + "KILL", KILLED + "TERM"
        if any(fault.error.endswith(outside) for fault in played.faults):
            return self._play(chunk)
        return played

    def _play(self, chunk: Chunk) -> Played:
        keys = [(label, chunk.agents[:n].count(label)) for n, label in enumerate(chunk.agents)]
        for key in keys:
            if key not in self._players:
                self._players[key] = self._player(*key)
        players = [self._players[key] for key in keys]
        if (
            not self._room
            or chunk.agents != self._seated.agents
            or chunk.deals > self._seated.deals
        ):
            keep = self._terms.keep_actions or not all(map(self._is_built_in, chunk.agents))
            self._seated = chunk
            with _LOADING:
                self._room = MatchRoom(
                    self._terms.dealer, players, chunk.deals, forfeits=True, keep_actions=keep
                )
        thinkers = [player for player in players if isinstance(player, Player)]
        for player in thinkers:
            player.renew()
        with _steady() if thinkers else contextlib.nullcontext():
            return self._room.play(chunk.first, chunk.deals)

    def _is_built_in(self, label: str) -> bool:
        one = self._cast.parcels[label] if isinstance(self._cast, Job) else self._cast[label]
        return one.ours and one.way == "compiled"

    def close(self) -> None:
        for player in self._players.values():
            if isinstance(player, Player):
                player.host.close()


@contextlib.contextmanager
def _steady() -> Iterator[None]:
    """A network's output can change with the number of threads, so there is one everywhere."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(borrowed_generators())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
