"""Our side of the timings. The loops that peers also run are here, written once for both."""

import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import pettingzoo

from quatorze.agents.loading import load_agent
from quatorze.benchmarks.execution.workers import cores
from quatorze.benchmarks.speed.timing import Chunk, Unavailable
from quatorze.envs.adapters.batch import Batch
from quatorze.envs.core.registry import definition
from quatorze.envs.core.rng import env_keys, key_for
from quatorze.envs.runtime import batch_loops
from quatorze.envs.runtime.runner import GameRunner

Options = dict[str, Any]
STEPS_A_CHUNK = 40  # about a deal of Piquet, so that lanes in step still show every phase


def pettingzoo_loop(name: str, rules: Options) -> Chunk:
    env, random_below = pettingzoo.make("aec", name, **rules), random.Random(0).random
    env.reset(seed=0)

    def chunk() -> tuple[int, int]:
        decisions = 0
        for _ in range(10):
            env.reset()
            for _ in env.agent_iter():
                observation, _, terminated, truncated, _ = env.last()
                if terminated or truncated:
                    env.step(None)
                else:
                    legal = observation["action_mask"].nonzero()[0]
                    env.step(legal[int(random_below() * len(legal))])
                    decisions += 1
        return decisions, 10

    return chunk


def batch(game: str, rules: Options, lanes: int) -> Chunk:
    games = Batch(game, lanes, 0, **rules)
    games.reset()

    def chunk() -> tuple[int, int]:
        ended = 0
        for _ in range(STEPS_A_CHUNK):
            step = games.step(games.random_actions())
            ended += int(np.count_nonzero(step.terminated) + np.count_nonzero(step.truncated))
        return STEPS_A_CHUNK * lanes, ended

    return chunk


def large_batch(game: str, lanes: int, threads: int = 1) -> Chunk:
    """From the deal each time, or a faster batch would be timed later in its games."""
    if threads > cores():
        raise Unavailable(f"{threads} threads need as many cores")
    games = Batch(game, lanes, 0, threads)

    def chunk() -> tuple[int, int]:
        games.reset()
        for _ in range(STEPS_A_CHUNK):
            games.step(games.random_actions())
        return STEPS_A_CHUNK * lanes, 0

    return chunk


def filling(game: str, rules: Options, lanes: int) -> Chunk:
    """The limit of any batch: writing each byte of its output once."""
    size = sum(array.nbytes for array in Batch(game, lanes, 0, **rules).reset())
    output = np.zeros(size, np.uint8)

    def chunk() -> tuple[int, int]:
        for _ in range(STEPS_A_CHUNK):
            output.fill(1)
        return STEPS_A_CHUNK * lanes, 0

    return chunk


def whole_games(game: str, rules: Options) -> Chunk:
    kind, keys = definition(game), random.Random(0)
    state = kind.new_states(kind.rules.parse(rules))[0]

    def chunk() -> tuple[int, int]:
        deals, luck = keys.getrandbits(63), keys.getrandbits(63)
        return kind.specialise(batch_loops).play_at_random(state, deals, luck, 2000), 2000

    return chunk


def self_play(game: str, agent: str) -> Chunk:
    """Whole games of a built-in agent in every seat. Its decisions are not counted."""
    kind = definition(game)
    rules = kind.rules.parse({})
    runner = GameRunner(kind, rules, [load_agent(agent, kind, rules)] * rules.seats, 256)
    for purpose, stream in (("deal_key", "deals"), ("rng_key", "luck")):
        runner.slots[purpose] = env_keys(key_for(0, stream), 256)

    def chunk() -> tuple[int, int]:
        runner.deal(runner.all)
        runner.start(runner.all)
        return 0, 256

    return chunk


def gymnasium_view(game: str, rules: Options) -> Any:
    return gymnasium.make(f"quatorze/{game.capitalize()}-v0", opponent="greedy", **rules)


def vec_env(make_vec_env: Callable[..., Any], game: str, rules: Options, lanes: int) -> Chunk:
    return _masked_steps(make_vec_env(game, lanes, "greedy", **rules))


def dummy_vec_env(game: str, rules: Options, lanes: int) -> Chunk:
    from stable_baselines3.common.vec_env import DummyVecEnv

    makers: list[Callable[[], Any]] = [lambda: gymnasium_view(game, rules)] * lanes
    return _masked_steps(DummyVecEnv(makers))


def _masked_steps(vec: Any) -> Chunk:
    """Steps with the masks fetched as MaskablePPO fetches them."""
    from sb3_contrib.common.maskable.utils import get_action_masks

    rng = np.random.default_rng(0)
    vec.seed(0)
    vec.reset()

    def chunk() -> tuple[int, int]:
        ended = 0
        for _ in range(STEPS_A_CHUNK):
            masks = get_action_masks(vec)
            legal = np.flatnonzero(masks)
            firsts = np.searchsorted(legal, np.arange(len(masks) + 1) * masks.shape[1])
            chosen = firsts[:-1] + (rng.random(len(masks)) * np.diff(firsts)).astype(np.int64)
            ended += int(np.count_nonzero(vec.step(legal[chosen] % masks.shape[1])[2]))
        return STEPS_A_CHUNK * vec.num_envs, ended

    return chunk
