"""Playing chunks of deals, in the same way in the caller's process, a worker or a Ray node."""

import dataclasses
import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from quatorze.agents.global_state import preserved_generators, torch_threads
from quatorze.agents.handle import AgentHandle
from quatorze.benchmarks.execution.guard import Guard
from quatorze.benchmarks.execution.identity import agent_hash
from quatorze.benchmarks.execution.sandbox import Sandbox
from quatorze.benchmarks.execution.transport import portable
from quatorze.benchmarks.match.deals import DealSchedule, GameResults
from quatorze.benchmarks.match.duplicate import DuplicateRunner
from quatorze.envs.io.errors import InputError

_LOADING = threading.Lock()  # a new runner loads its kernels, which one thread at a time must do


class Chunk(NamedTuple):
    agents: tuple[str, ...]  # their labels, by place
    first: int
    deals: int


@dataclass(frozen=True)
class Job:
    """All that is needed to play any chunk of a match or tournament."""

    schedule: DealSchedule
    handles: Mapping[str, AgentHandle]
    move_timeout: float | None
    forfeits: bool
    keep_actions: bool
    sent_versions: dict[str, object] | None = None  # None in the caller's process
    token: str = field(default_factory=secrets.token_hex)

    def versions(self) -> dict[str, object]:
        ours = {label: agent_hash(one) for label, one in self.handles.items() if one.ours}
        return {"the rules": self.schedule.spec.rules_version, **ours}

    def for_workers(self, other_machine: bool) -> Self:
        handles = {label: portable(one, other_machine) for label, one in self.handles.items()}
        return dataclasses.replace(self, handles=handles, sent_versions=self.versions())


class ChunkRunner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._players: dict[tuple[str, int], Guard | AgentHandle] = {}
        self._runner: DuplicateRunner | None = None
        self._seated = Chunk((), 0, 0)
        for name, version in job.versions().items() if job.sent_versions else ():
            if job.sent_versions and job.sent_versions[name] != version:
                raise InputError(
                    f"a worker has another version of {name}: every machine needs the same "
                    "versions of quatorze and Python"
                )

    def _player(self, label: str, twin: bool) -> Guard | AgentHandle:
        job, handle = self._job, self._job.handles[label]
        if handle.mode == "compiled":
            return handle
        if job.forfeits and not handle.ours:
            if job.sent_versions:
                return Sandbox(handle, job.move_timeout)
            if handle.name or job.move_timeout:
                return Sandbox(portable(handle, other_machine=False), job.move_timeout)
        return Guard(handle.copy() if twin else handle, catches=job.forfeits)

    def _seat(self, labels: Sequence[str]) -> list[Guard | AgentHandle]:
        """An agent that sits twice at a table is two players, so that no card passes between."""
        job, keys = self._job, []
        local = [job.handles[label].live and not job.sent_versions for label in labels]
        agents = [
            id(job.handles[x].agent) if here else x for x, here in zip(labels, local, strict=True)
        ]
        for place, label in enumerate(labels):
            keys.append(key := (label, agents[:place].count(agents[place])))
            if key not in self._players:
                self._players[key] = self._player(label, twin=key[1] > 0)
        return [self._players[key] for key in keys]

    def _new_runner(
        self, players: Sequence[Guard | AgentHandle], deals: int, keep_actions: bool
    ) -> DuplicateRunner:
        schedule, forfeits = self._job.schedule, self._job.forfeits
        with _LOADING:
            return DuplicateRunner(
                schedule, players, deals, forfeits=forfeits, keep_actions=keep_actions
            )

    def play(self, chunk: Chunk) -> GameResults:
        job, players = self._job, self._seat(chunk.agents)
        in_python = any(player.mode != "compiled" for player in players)
        seated = self._seated
        if not self._runner or chunk.agents != seated.agents or chunk.deals > seated.deals:
            keep = job.keep_actions or (in_python and job.forfeits)
            self._runner, self._seated = self._new_runner(players, chunk.deals, keep), chunk
        if not in_python:
            results = self._runner.play(chunk.first, chunk.deals)
            if results.faults and not len(results.lengths):  # again, for the faults' records
                self._runner = self._new_runner(players, self._seated.deals, keep_actions=True)
                results = self._runner.play(chunk.first, chunk.deals)
            return results
        guards = [player for player in players if isinstance(player, Guard)]
        # A network's output can change with the number of threads, so there is one everywhere.
        with preserved_generators(), torch_threads(1):
            for _ in range(2):  # a kill may be no fault of the agent's, so it has a second chance
                for guard in guards:
                    guard.killed_from_outside = False
                results = self._runner.play(chunk.first, chunk.deals)
                if not any(guard.killed_from_outside for guard in guards):
                    break
        return results

    def close(self) -> None:
        for player in self._players.values():
            if isinstance(player, Guard):
                player.close()
