"""Network agents use one torch thread, and leave the caller's count alone."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import quatorze

FORKED = """
import gymnasium, quatorze, torch
torch.set_num_threads(2)
torch.ones(10**6).exp()  # starts the threads that a forked child would wait for
for name, rules in ("Piquet", {}), ("Le14", {"num_players": 4}):
    envs = gymnasium.make_vec(f"quatorze/{name}-v0", 2, "async", opponent="pretrained", **rules)
    envs.reset(seed=0)
    for _ in range(10):
        envs.step([mask.argmax() for mask in envs.call("action_masks")])
    envs.close()
print(torch.get_num_threads())
"""


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_a_thread_that_starts_during_a_move_keeps_the_callers_count(three_threads):
    view, seen = quatorze.new_game("piquet", 0).view(), []
    first, second = (
        quatorze.make_agent("pretrained").policy_for(view.definition, view.rules) for _ in range(2)
    )
    inside, first_done = threading.Event(), threading.Event()

    def play_second():
        second.choose(view)
        return torch.get_num_threads()

    with ThreadPoolExecutor(1) as pool:
        later = []

        def start_second(*_):
            seen.append(torch.get_num_threads())
            later[:] = later or [pool.submit(play_second)]
            assert inside.wait(60)

        def outlast_first(*_):
            seen.append(torch.get_num_threads())
            inside.set()
            assert first_done.wait(60)

        first.actor.register_forward_hook(start_second)
        second.actor.register_forward_hook(outlast_first)
        first.choose(view)
        first_done.set()
        assert later[0].result() == 3
    assert set(seen) == {1}
    assert torch.get_num_threads() == in_a_new_thread(torch.get_num_threads) == 3


@pytest.mark.slow
def test_pretrained_plays_in_forked_environments():
    done = subprocess.run([sys.executable, "-c", FORKED], capture_output=True, timeout=300)
    assert done.stdout.split() == [b"2"], done.stderr
