"""Compiled heuristics: how they play and fail, and where."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import quatorze
from quatorze import InputError
from tests.agents.compiled import heuristics
from tests.agents.compiled.heuristics import dice, faulty, mine, scorer
from tests.bots import timeless

FILE = Path(heuristics.__file__)
ROOT = FILE.parents[3]


def at(comment):
    lines = FILE.read_text().splitlines()
    (line,) = [number for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}")]
    return f"(heuristics.py, line {line})"


REASONS = [
    f"it raised IndexError: index is out of bounds {at('index')}",
    f"it raised IndexError: index is out of bounds {at('helper')}",
    f"it raised ZeroDivisionError: integer division by zero {at('zero')}",
    f"it raised ValueError: no idea, 4 {at('raises')}",
    "it returned None, not an action",
    f"it raised TimeoutError: a while loop went round 1,000,000 times {at('endless')}",
    f"it raised ValueError: attempt to get argmax of an empty sequence {at('empty')}",
    f"it raised ValueError: cards are a field of shape 4x9, or 36 values in a row {at('ruff')}",
    "there is no action -1",
    "it returned 2.5, which is not a whole number",
    "it returned nan, which is not a whole number",
    "action 82 (pass) is outside the mask",
    f"there is no action {1e30:.0f}",
]


class InPython:
    def __init__(self, function, **parameters):
        self.function, self.parameters = function, SimpleNamespace(**parameters)

    def act(self, observations, masks):
        rows = zip(observations, masks, strict=True)
        return [self.function(observation, mask, self.parameters) for observation, mask in rows]


def moves(agent, game, **rules):
    played = quatorze.new_game(game, 0, **rules)
    while not played.over:
        played.play(agent.choose(played.view()))
    return played.record()["moves"]


def scores(result):
    return result.score, result.margin


def reasons(result):
    return {(fault["agent"], fault["error"]) for fault in result.faults}


@pytest.mark.parametrize("rules", [{}, {"variant": "rubicon", "declarations": "manual"}])
def test_it_plays_as_its_function_does_in_python(rules, monkeypatch):
    values = {"keep": 19.5, "back": 1, "far": True}
    compiled = quatorze.match("piquet", [mine(**values), "greedy"], 20, **rules)
    named = f"{FILE}:mine:keep=19.5,back=1,far=true"
    assert scores(quatorze.match("piquet", [named, "greedy"], 20, **rules)) == scores(compiled)
    assert scores(quatorze.match("piquet", [mine, "greedy"], 20, **rules)) != scores(compiled)
    monkeypatch.setattr(heuristics, "value_of", heuristics.value_of.py_func)
    plain = InPython(heuristics.weighs, **values)
    assert scores(quatorze.match("piquet", [plain, "greedy"], 20, **rules)) == scores(compiled)


def test_the_scoring_helpers_give_the_same_compiled():
    plain = InPython(scorer._function)
    both = [scores(quatorze.match("piquet", [one, "greedy"], 50)) for one in (scorer, plain)]
    assert both[0] == both[1]


def test_parameters():
    defaults = {"keep": 8.0, "back": 0, "far": False}
    assert quatorze.parameters_of(mine, "piquet") == mine.parameters == defaults
    assert quatorze.parameters_of(f"{FILE}:mine", "piquet") == defaults
    varied = mine(keep=7)(back=1)
    assert quatorze.parameters_of(varied, "piquet") == defaults | {"keep": 7.0, "back": 1}
    assert (varied.label, mine.parameters) == ("weighs:keep=7.0,back=1", defaults)
    assert quatorze.make_agent(f"{FILE}:mine", keep=3).parameters["keep"] == 3
    assert quatorze.parameters_of(quatorze.make_agent("search:worlds=3"), "piquet")["worlds"] == 3


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda: mine(kep=1), "Did you mean 'keep'"),
        (lambda: mine(back=0.5), "back must be a whole number"),
        (lambda: mine(keep=np.nan), "keep must be from"),
        (lambda: mine(far=1), "far must be true or false"),
        (lambda: mine(1, 2, 3), "is now an agent"),
        (lambda: quatorze.make_agent(f"{FILE}:mine:keep=a"), "keep must be a number"),
        (lambda: quatorze.make_agent(f"{FILE}:mien"), "Did you mean 'mine'"),
        (lambda: quatorze.match("le14", [mine, "greedy"]), "plays piquet, not le14"),
        (lambda: mine.choose(quatorze.new_game("le14").view()), "plays piquet, not le14"),
        (lambda: quatorze.compiled(heuristics.weighs), "name the game"),
        (lambda: quatorze.compiled("chess"), "unknown game"),
        (lambda: quatorze.compiled("le14", seed=1), "cannot be called 'seed'"),
        (lambda: quatorze.compiled("le14", keep="Q"), "keep must be a number"),
        (lambda: quatorze.compiled("le14")(heuristics.look_up), "function of .observation, mask"),
        (lambda: quatorze.parameters_of(InPython(None), "le14"), "is neither"),
    ],
)
def test_bad_input(wrong, message):
    with pytest.raises(InputError, match=message):
        wrong()


@pytest.mark.parametrize(("how", "reason"), list(enumerate(REASONS, 1)))
def test_a_failure_is_a_forfeit_with_its_reason_and_elsewhere_an_error(how, reason):
    agent = faulty(how=how)
    with pytest.warns(quatorze.ForfeitWarning):
        result = quatorze.match("piquet", {"greedy": "greedy", "bad": agent}, 2)
    assert (result.score, reasons(result)) == (1, {("bad", reason)})
    with pytest.raises(InputError) as raised:
        moves(agent, "piquet")
    assert str(raised.value) == f"the agent faulty:how={how}: {reason}"


def test_each_forfeit_is_blamed_on_the_player_at_fault():
    agents = {"index": faulty(how=1, tricks=7), "illegal": faulty(how=9, tricks=7)}
    with pytest.warns(quatorze.ForfeitWarning):
        result = quatorze.match("piquet", agents, 50)
    assert reasons(result) == {("index", REASONS[0]), ("illegal", REASONS[8])}
    for fault in result.faults:
        observation = quatorze.from_record(fault["record"]).view().observation()
        assert quatorze.piquet.field(observation, "my_tricks") == 7


@pytest.mark.parametrize("how", [1, 9])
def test_environments_and_datasets_raise_the_opponents_failure(how, tmp_path):
    agent, message = faulty(how=how, tricks=1), f"the agent faulty.*{REASONS[how - 1][:20]}"
    with pytest.raises(InputError, match=message):
        quatorze.write_dataset("piquet", ["greedy", agent], tmp_path / "data", games=4)
    env = gymnasium.make("quatorze/Piquet-v0", opponent=agent).unwrapped
    for seed in (0, 1):  # a reset gives a normal game again
        env.reset(seed=seed)
        with pytest.raises(InputError, match=message):
            while not env.step(env.action_masks().argmax())[2]:
                pass


def test_a_pickled_environment_goes_on_as_the_original():
    def rest(env):
        return [env.step(env.action_masks().argmax())[0].tolist() for _ in range(4)]

    env = gymnasium.make("quatorze/Le14-v0", opponent=dice).unwrapped
    env.reset(seed=0)
    assert rest(pickle.loads(pickle.dumps(env))) == rest(env)


def test_random_numbers_follow_the_seed():
    played = [moves(dice(seed=seed), "le14", max_turns=8) for seed in (0, 0, 1)]
    assert played[0] == played[1] != played[2]


def run(code, **environment):
    options = {"cwd": ROOT, "env": os.environ | environment, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code], **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def sample_of_games():
    solver, rules = heuristics.solver, {"max_turns": 6}
    with pytest.raises(InputError) as raised:
        moves(faulty(how=2), "piquet")
    games = [moves(agent, "piquet") for agent in (mine, scorer)]
    games += [moves(agent(seed=0), "le14", **rules) for agent in (dice, solver)]
    return [games, str(raised.value).endswith(at("helper"))]


@pytest.mark.slow
def test_it_plays_the_same_with_the_compiler_off():
    code = f"from {__name__} import *; print(json.dumps(sample_of_games()))"
    assert run(code, NUMBA_DISABLE_JIT="1") == [sample_of_games()[0], True]


def arrays_left():
    from numba.core.runtime import rtsys

    for agent in (mine, faulty(how=2), faulty(how=8)):
        quatorze.match("piquet", [agent, "greedy"], 20)
    counts = rtsys.get_allocation_stats()
    return counts.alloc, counts.alloc - counts.free


@pytest.mark.slow
def test_no_array_is_leaked_even_by_an_exception():
    code = f"from {__name__} import *; print(json.dumps(arrays_left()))"
    made, left = run(code, NUMBA_NRT_STATS="1")
    assert made > 1000 and left == 0


@pytest.mark.slow
def test_workers_give_the_same_results():
    agents = {"live": dice, "named": f"{FILE}:dice", "greedy": "greedy"}
    both = [quatorze.tournament("le14", agents, 60, workers=n, max_turns=30) for n in (1, 2)]
    assert timeless(both[0]) == timeless(both[1])


@pytest.mark.slow
def test_it_teaches_and_opposes_a_learner(tmp_path):
    name = f"{FILE}:mine:keep=7"
    small = {"steps": 256, "lanes": 16, "rollout": 8, "minibatch": 64, "warm_start_steps": 128}
    quatorze.train("piquet", tmp_path / "run", opponent=mine, warm_start=name, **small)
    assert (tmp_path / "run" / "latest.safetensors").exists()
