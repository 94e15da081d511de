"""Kernels in threads with little stack. Each test has its own process, which a segfault ends."""

import pytest

from tests.envs.jit.test_kernels import finish, start

pytestmark = pytest.mark.slow

IN_A_THREAD = """
import threading
from concurrent.futures import ThreadPoolExecutor
import gymnasium, quatorze
from quatorze.agents.builtin import built_ins

def agents():
    for game in quatorze.GAMES:
        for name in built_ins(game):
            known = quatorze.parameters_of(name, game)
            small = ",".join(f"{size}=4" for size in ("worlds", "iterations") if size in known)
            yield game, f"{name}:{small}".rstrip(":")

def choose(game, name):
    played, agent, moves = quatorze.new_game(game, 0), quatorze.make_agent(name, seed=0), []
    while not played.over and len(moves) < 30:
        moves.append(agent.choose(played.view()))
        played.play(moves[-1])
    return moves

def oppose(game, name):
    env = gymnasium.make(f"quatorze/{game.capitalize()}-v0", opponent=name)
    seen = [env.reset(seed=0)[0].tobytes()]
    for _ in range(12):
        observation, _, *ended, _ = env.step(env.action_masks().argmax())
        seen.append((env.reset()[0] if any(ended) else observation).tobytes())
    return seen

def solve():
    game, agent = quatorze.new_game("piquet", 0), quatorze.make_agent("greedy")
    while game.view().phase != "lead":
        game.play(agent.choose(game.view()))
    turn = quatorze.le14.solve_turn("9 8", table=["6 5 3"])
    return quatorze.piquet.solve_tricks(game).values, turn.moves

def everything():
    played = [use(game, name) for game, name in agents() for use in (choose, oppose)]
    matches = [
        quatorze.match(game, [name, "random"], deals=1).score
        for game, name in agents() if name.startswith(("ismcts", "search"))
    ]
    return played, repr(matches), solve()

threading.stack_size(128 * 1024)
with ThreadPoolExecutor(1) as thread:
    print(thread.submit(everything).result() == everything())
"""


def test_every_built_in_plays_the_same_on_a_small_stack():
    assert finish(start("-c", IN_A_THREAD))[0] == "True"
