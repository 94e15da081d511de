"""Other libraries' games, each driven in the fastest way that we know for the same work."""

import random
from importlib import import_module
from itertools import count
from typing import Any

from quatorze.benchmarks.speed.ours import STEPS_PER_CALL, pettingzoo_loop
from quatorze.benchmarks.speed.timing import Unavailable, Workload


def _peer(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise Unavailable(
            f"{error.name or module} is not installed; the extra `bench` brings the peers: "
            "pip install '.[bench]' in the project's folder"
        ) from None


def texas_holdem() -> Workload:
    _peer("rlcard")
    return pettingzoo_loop("classic/texas_holdem-v4", {})


def open_spiel_loop(name: str, as_list: bool = False) -> Workload:
    """An observer that writes into one array is faster than `observation_tensor()`'s list.

    Chance outcomes are uniform in these games, so they are sampled like actions, which is faster.
    """
    pyspiel, random_below = _peer("pyspiel"), random.Random(0).random
    game, over = pyspiel.load_game(name), int(pyspiel.PlayerId.TERMINAL)
    observer = _peer("open_spiel.python.observation").make_observation(game)
    observe = pyspiel.State.observation_tensor if as_list else observer.set_from

    def workload() -> tuple[int, int]:
        decisions = 0
        for _ in range(10):
            state = game.new_initial_state()
            while (player := state.current_player()) != over:
                if player >= 0:
                    observe(state, player)
                    decisions += 1
                legal = state.legal_actions()
                state.apply_action(legal[int(random_below() * len(legal))])
        return decisions, 10

    return workload


def open_spiel_text(name: str, first: bool) -> Workload:
    """With a text observation at each decision, and the first legal action or a random one."""
    pyspiel, random_below = _peer("pyspiel"), random.Random(0).random
    game, over = pyspiel.load_game(name), int(pyspiel.PlayerId.TERMINAL)

    def workload() -> tuple[int, int]:
        decisions = 0
        for _ in range(10):
            state = game.new_initial_state()
            while (player := state.current_player()) != over:
                if player >= 0:
                    state.observation_string(player)
                    decisions += 1
                legal = state.legal_actions()
                place = 0 if first and player >= 0 else int(random_below() * len(legal))
                state.apply_action(legal[place])
        return decisions, 10

    return workload


def open_spiel_bots(name: str) -> Workload:
    """Whole games in C++. Counting their decisions would slow them, so that is not done."""
    pyspiel, seeds = _peer("pyspiel"), count()
    game = pyspiel.load_game(name)
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(game.num_players())]

    def workload() -> tuple[int, int]:
        for _ in range(50):
            pyspiel.evaluate_bots(game.new_initial_state(), bots, next(seeds))
        return 0, 50

    return workload


def open_spiel_cfr(name: str) -> Workload:
    """Iterations of the CFR that is written in C++. Like ours, each updates both players."""
    pyspiel = _peer("pyspiel")
    solver = pyspiel.CFRSolver(pyspiel.load_game(name))

    def workload() -> tuple[int, int]:
        solver.evaluate_and_update_policy()
        return 1, 0

    return workload


def pgx_batch(name: str, num_envs: int) -> Workload:
    """Many steps in one compiled `scan`, with the random choice and the restarts inside it."""
    jax, env = _peer("jax"), _peer("pgx").make(name)
    step = jax.vmap(_peer("pgx.experimental").auto_reset(env.step, env.init))

    def advance(state: Any, key: Any) -> tuple[Any, Any]:
        for_actions, for_chance = jax.random.split(key)
        cumulative = state.legal_action_mask.cumsum(axis=1)
        chosen = jax.random.uniform(for_actions, (num_envs, 1)) * cumulative[:, -1:]
        state = step(
            state, (cumulative > chosen).argmax(axis=1), jax.random.split(for_chance, num_envs)
        )
        return state, (state.observation, state.legal_action_mask, state.terminated.sum())

    def steps(state: Any, key: Any) -> tuple[Any, Any, Any]:
        keys = jax.random.split(key, STEPS_PER_CALL + 1)
        return keys[0], *jax.lax.scan(advance, state, keys[1:])

    run, key = jax.jit(steps), jax.device_put(jax.random.key(0), jax.devices("cpu")[0])
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, num_envs))

    def workload() -> tuple[int, int]:
        nonlocal key, state
        key, state, (_, _, ended) = jax.block_until_ready(run(state, key))
        return STEPS_PER_CALL * num_envs, sum(ended.tolist())

    return workload
