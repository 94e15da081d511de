"""Agents that think in Python, as players who can fail without harm to the match.

A Host calls the agent; a Sandbox is a Host in a process of its own, which may die or be killed.
"""

import contextlib
import copy
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import types
from collections.abc import Iterator
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import numpy as np

from quatorze.agents.dealer import AgentFailed, Dealer, TooSlow
from quatorze.benchmarks.contestants import Parcel, seed_everything
from quatorze.benchmarks.identity import GENERATORS, is_ours, unwrapped
from quatorze.envs.chance import key_for
from quatorze.envs.errors import InputError, quoted
from quatorze.envs.game import start_game

KILLED = "its process was killed by SIG"
_GRACE = 0.25  # seconds for an answer to arrive; the agent's own clock decides whether it was late


class CannotStart(OSError):
    """This stops the match: it is no forfeit, since the cause may lie outside the agent."""


def describe(error: BaseException) -> str:
    """One line that reads the same on every machine."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frames[0].filename == frame.filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = "".join(traceback.format_exception_only(error)).strip()
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:800])
    return f"it raised {shown}{place}"


class Host:
    """With `copies`, an agent that has no `new_game` starts each chunk of deals as it was made."""

    def __init__(self, agent: Any, copies: bool) -> None:
        self._made = self._agent = agent
        self._ours, self._hook = is_ours(agent), hasattr(agent, "new_game")
        self._copies = copies and not self._hook

    def call(self, method: str, seed: int, *arguments: Any) -> tuple[Any, float]:
        """The answer, and the seconds that it took."""
        if method == "renew":
            with contextlib.suppress(Exception):  # one that cannot be copied plays on as it is
                self._agent = copy.deepcopy(self._made) if self._copies else self._made
            return None, 0.0
        if not self._ours:
            seed_everything(seed)
            if method == "new_game":
                self._seed_generators(seed)
        if method == "new_game" and not self._hook:
            return None, 0.0
        start = time.perf_counter()
        try:
            answer = getattr(self._agent, method)(*arguments)
            seconds = time.perf_counter() - start
            answer = np.asarray(answer) if method == "act" else answer
        except (Exception, SystemExit) as error:
            raise AgentFailed(describe(error)) from None
        if method == "choose" and not isinstance(answer, str):
            raise AgentFailed(f"a move must be text, not {quoted(answer)}")
        if method == "act" and answer.dtype.kind not in "iu":
            raise AgentFailed(f"actions must be whole numbers, not {answer.dtype}")
        return (str(answer) if method == "choose" else answer if method == "act" else None), seconds

    def _seed_generators(self, seed: int) -> None:
        """Those that the agent, its class or its module holds."""
        agent = unwrapped(self._agent)
        method = getattr(agent, "act", None) or getattr(agent, "choose", None)
        homes = [getattr(home, "__dict__", {}) for home in (agent, type(agent))]
        homes.append(getattr(method, "__globals__", {}))
        for name, value in [item for home in homes for item in home.items()]:
            if isinstance(value, np.random.Generator):
                fresh = type(value.bit_generator)(key_for(seed, name) % 2**32)
                value.bit_generator.state = fresh.state
            elif isinstance(value, GENERATORS):
                value.seed(key_for(seed, name) % 2**32)  # type: ignore[union-attr]

    def close(self) -> None:
        pass


class Sandbox:
    def __init__(self, parcel: Parcel, dealer: Dealer, timeout: float | None) -> None:
        self._parcel, self._dealer, self._timeout = parcel, dealer, timeout
        self._process: Any = None
        self._greeting: tuple[Any, ...] | None = None

    def _start(self) -> None:
        # A server that has imported this module forks each process, so a crash costs little time.
        forks = "forkserver" in multiprocessing.get_all_start_methods()
        context: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
        if forks:
            context.set_forkserver_preload(["loky", "quatorze.benchmarks.warm"])
        self._pipe, far_end = context.Pipe()
        warm = self._dealer if self._timeout else None
        arguments = far_end, self._parcel, dict(os.environ), warm
        process = context.Process(target=_serve, args=arguments, daemon=True)
        with _without_main():
            process.start()
        self._process = process
        far_end.close()
        try:
            self._receive(None)
        except AgentFailed as error:
            self.close()
            raise CannotStart(f"cannot start the agent {self._parcel.label}: {error}") from None

    def call(self, method: str, seed: int, *arguments: Any) -> tuple[Any, float]:
        if method == "new_game":
            self._greeting = method, seed, *arguments
        if self._process is None:
            self._start()
            if method in ("choose", "act") and self._greeting:  # it died in another of its games
                self.call(*self._greeting)
        with contextlib.suppress(OSError):  # if it has died, the answer will say how
            self._pipe.send((method, seed, *arguments))
        return self._receive(None if method == "renew" else self._timeout)

    def _receive(self, timeout: float | None) -> tuple[Any, float]:
        ready = wait([self._pipe, self._process.sentinel], timeout and timeout + _GRACE)
        late = TooSlow(f"it took longer than the move timeout of {timeout or 0:g} s")
        if not ready:
            self.close()
            raise late
        try:
            if not self._pipe.poll():
                raise EOFError
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(5)
            code = self._process.exitcode or 0
            self.close()
            raise AgentFailed(
                f"its process exited with code {code}"
                if code >= 0
                else KILLED + {s.value: s.name[3:] for s in signal.Signals}.get(-code, str(-code))
            ) from None
        if isinstance(reply, Exception):
            raise reply
        if timeout and reply[1] > timeout:
            raise late
        return reply

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """A new process would otherwise run the user's script again, to import it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(pipe: Any, parcel: Parcel, environment: dict[str, str], warm: Dealer | None) -> None:
    def outlive_nobody(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(
        target=outlive_nobody, args=[multiprocessing.parent_process()], daemon=True
    ).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    multiprocessing.current_process().daemon = False  # so that the agent may start processes
    os.environ.clear()
    os.environ.update({"OMP_NUM_THREADS": "1"} | environment)
    os.dup2(2, 1)  # standard output may be for JSON alone
    sys.stdout = sys.stderr
    try:
        host = Host(parcel.open(), copies=True)
    except Exception as error:
        why = error if isinstance(error, InputError) else describe(error)
        pipe.send(AgentFailed(str(why)))
        return
    if warm:  # loading kernels must not count against a move
        view = start_game(warm.definition, warm.rules, 0).view()
        view.observation()
        view.sample(0).play(view.legal_moves()[0])
    pipe.send((None, 0.0))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request = pipe.recv()
            try:
                pipe.send(host.call(*request))
            except AgentFailed as error:
                pipe.send(error)


class Player:
    """What a MatchRoom seats. Each call has a seed of its own, for the global generators."""

    def __init__(self, label: str, way: str, host: Host | Sandbox) -> None:
        self.label, self.host, self.seconds = label, host, 0.0
        setattr(self, way, partial(self._ask, way))

    def renew(self) -> None:
        with contextlib.suppress(AgentFailed):  # it was killed while idle, and will be made anew
            self.host.call("renew", 0)

    def new_game(self, seed: int) -> None:
        self._seed = seed << 32
        self.host.call("new_game", seed, seed)

    def _ask(self, method: str, *arguments: Any) -> Any:
        self._seed += 1
        answer, seconds = self.host.call(method, key_for(self._seed) % 2**32, *arguments)
        self.seconds += seconds
        return answer
