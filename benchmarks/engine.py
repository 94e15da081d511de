"""Playing many line-ups on the same deals: what is stored is read, and the rest is played."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from quatorze.agents.dealer import Dealer, Played
from quatorze.agents.ledger import BLOCK, LineUp
from quatorze.benchmarks.contestants import Contestant
from quatorze.benchmarks.stage import Chunk, Job, Stage, Terms
from quatorze.benchmarks.store import Store
from quatorze.benchmarks.workers import Answer, cores, workers_for

# The most deals in a chunk, by how an agent plays; each divides BLOCK. Early ones are smaller.
_CHUNKS = {"compiled": BLOCK, "act": 500, "choose": 10, "slow": 1}
_EARLY_ENDS = (10, 50, 100, 200, 500)
_AHEAD = 16  # chunks for each worker, so that none idles behind a long one
_TRIAL, _WORTH_WORKERS, _MOST_BY_DEFAULT = 2.0, 15.0, 16  # seconds, seconds, workers

_stages: dict[str, Stage] = {}


def _play_in_worker(job: Job, chunk: Chunk) -> Played:
    if job.token not in _stages:
        while _stages:
            _stages.popitem()[1].close()
        _stages[job.token] = Stage(job.terms, job)
    return _stages[job.token].play(chunk)


class _Threads:
    """For built-in searchers: kernels release the GIL, and a thread takes no time to start."""

    def __init__(self, count: int, stage: Callable[[], Stage]) -> None:
        self.count, self._stage = count, stage
        self._pool, self._own = ThreadPoolExecutor(count), threading.local()

    def _play(self, chunk: Chunk) -> Played:
        if not hasattr(self._own, "stage"):
            self._own.stage = self._stage()
        return self._own.stage.play(chunk)

    def submit(self, chunk: Chunk) -> Answer:
        return self._pool.submit(self._play, chunk).result

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


@dataclass
class Engine:
    """With neither `workers` nor `ray`, it takes all the cores once the work proves long."""

    dealer: Dealer
    contestants: Mapping[str, Contestant]
    workers: int | None = None
    ray: str | None = None
    move_timeout: float | None = None
    store: Store | None = None
    progress: Callable[[int, int], object] | None = None

    def chunks(self, line_ups: Sequence[LineUp], deals: int) -> Generator[tuple[int, Played]]:
        """Line-ups' numbers and games, in a ledger's order. Who plays them changes nothing."""
        terms = Terms(self.dealer, self.move_timeout, self.store is not None)
        total, done, fresh, began = deals * len(line_ups), 0, 0, 0.0
        count, may_grow = self.workers or 1, self.workers is None and self.ray is None
        may_grow &= not any(one.live for one in self.contestants.values())
        pending: deque[tuple[int, Answer, bool]] = deque()
        send: Callable[[Chunk], Answer] | None = None
        with contextlib.ExitStack() as stack:
            stage = stack.enter_context(contextlib.closing(Stage(terms, self.contestants)))
            wanted, ahead = self._wanted(line_ups, deals), 0
            while True:
                while len(pending) <= ahead and (item := next(wanted, None)):
                    number, chunk, stored = item
                    if not (stored or send) and (count > 1 or self.ray is not None):
                        send, count = self._hire(stack, terms, count)
                        ahead = _AHEAD * count
                    if stored and self.store:
                        answer: Answer = partial(self.store.read, chunk.agents, chunk.first)
                    elif send:
                        answer = send(chunk)
                    else:
                        answer = partial(stage.play, chunk)
                    pending.append((number, answer, stored))
                if not pending:
                    return
                number, answer, stored = pending.popleft()
                played = answer()
                if self.store and not stored:
                    self.store.write(line_ups[number].agents, played)
                played = played.head(deals - played.first)
                done += played.deals
                if self.progress:
                    self.progress(done, total)
                yield number, played
                if may_grow and not stored:
                    # The first chunk is left out, as it may have compiled or loaded things.
                    fresh, began = (fresh + played.deals, began) if began else (0, time.monotonic())
                    spent = time.monotonic() - began
                    if spent > _TRIAL and spent * (total - done) > _WORTH_WORKERS * fresh:
                        count, may_grow = min(cores(), _MOST_BY_DEFAULT), False

    def _hire(
        self, stack: contextlib.ExitStack, terms: Terms, count: int
    ) -> tuple[Callable[[Chunk], Answer], int]:
        """How to send a chunk to the workers, and how many there are."""
        policies = [one.ours and one.policy for one in self.contestants.values()]
        if self.ray is None and all(policies) and any(one and one.slow for one in policies):
            threads = _Threads(count, partial(Stage, terms, self.contestants))
            return stack.enter_context(contextlib.closing(threads)).submit, count
        job = Job.of(terms, self.contestants, far=self.ray is not None)
        workers = stack.enter_context(workers_for(count, self.ray, job))
        return partial(workers.submit, _play_in_worker), workers.count

    def blocks(self, line_ups: Sequence[LineUp], deals: int) -> Generator[tuple[int, Played]]:
        """As `chunks`, joined into whole blocks."""
        parts: list[Played] = []
        with contextlib.closing(self.chunks(line_ups, deals)) as chunks:
            for number, played in chunks:
                parts.append(played)
                if (end := played.first + played.deals) == deals or end % BLOCK == 0:
                    yield number, Played.joined(parts)
                    parts = []

    def _wanted(self, line_ups: Sequence[LineUp], deals: int) -> Iterator[tuple[int, Chunk, bool]]:
        for block in range(0, deals, BLOCK):
            for number, (agents, _, _) in enumerate(line_ups):
                seated = [self.contestants[label] for label in agents]
                ways = {"slow" if one.policy and one.policy.slow else one.way for one in seated}
                size, first = min(_CHUNKS[way] for way in ways), block
                while first < min(block + BLOCK, deals):
                    stored = self.store.deals_at(agents, first) if self.store else 0
                    end = min([first - first % size + size, *(e for e in _EARLY_ENDS if e > first)])
                    # A batch's answers depend on all that is in it, so it is always played whole.
                    if "act" not in ways or "choose" in ways:
                        end = min(end, deals)
                    yield number, Chunk(agents, first, stored or end - first), bool(stored)
                    first = first + stored if stored else end
