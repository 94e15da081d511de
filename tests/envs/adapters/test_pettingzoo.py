"""The PettingZoo environment."""

import copy
import pickle
import random
import warnings
from collections import Counter

import numpy as np
import pytest
from pettingzoo.test import api_test, seed_test

import quatorze
from quatorze import IllegalMove, InputError
from tests.playing import (
    RECORDS,
    aec,
    every_game,
    every_setup,
    outside,
    pick,
    plain,
    trace,
    turns,
)


@every_setup
@pytest.mark.filterwarnings("ignore::UserWarning")  # it advises against dicts, then needs one
def test_pettingzoos_own_checks(game, rules):
    api_test(aec(game, **rules), num_cycles=60)
    seed_test(lambda: aec(game, **rules), num_cycles=60)


@every_setup
@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_in_mid_game_goes_on_alike_and_alone(game, rules, twin):
    env = aec(game, **rules)
    env.reset(seed=1)
    trace(env, most=2)  # in Piquet, in the middle of an exchange
    same, other = twin(env), twin(env)
    elsewhere = trace(other, seed=9)
    assert trace(same) == trace(env) != elsewhere
    assert same.unwrapped.game.record() == env.unwrapped.game.record()
    same.reset()
    env.reset()
    assert trace(same, most=20) == trace(env, most=20)


@every_setup
def test_a_used_environment_agrees_with_a_fresh_one(game, rules):
    used, fresh = aec(game, **rules), aec(game, **rules)
    used.reset(seed=3)
    trace(used, most=9)
    games = []
    for seed in (5, None, None):
        used.reset(seed=seed)
        fresh.reset(seed=seed)
        games.append(trace(used))
        assert games[-1] == trace(fresh)
        assert used.unwrapped.game.record()["rules"].items() >= rules.items()
    assert games[0] != games[1] != games[2]


@every_setup
@pytest.mark.parametrize("reward", ["win", "margin"])
def test_each_reward_counts_once_and_they_add_to_zero(game, rules, reward):
    env = aec(game, reward=reward, **rules)
    for seed in range(6):
        env.reset(seed=seed)
        returns, paid = Counter(), Counter()
        for agent, (_, earned, *_) in turns(env, seed):
            returns[agent] += earned
            paid.update(env.rewards)
        end = env.unwrapped.game
        seats = range(end.num_players)
        if end.truncated or (reward == "win" and end.winner is None):
            due = [0 for _ in seats]
        elif reward == "win":
            due = [1 if seat == end.winner else -1 / (len(seats) - 1) for seat in seats]
        else:
            due = [margin / {"piquet": 100, "le14": 14}[game] for margin in end.margins]
        for counted in (returns, paid):
            assert [counted[agent] for agent in env.possible_agents] == pytest.approx(due)
        assert sum(returns.values()) == pytest.approx(0)


@every_setup
def test_every_agent_can_be_observed_at_every_step(game, rules):
    env = aec(game, **rules)
    env.reset(seed=2)
    kept = []
    for selected, last in turns(env):
        for agent in env.possible_agents:
            seen = env.observe(agent)
            assert env.observation_space(agent).contains(seen)
            assert seen["action_mask"].dtype == np.int8
            assert seen["action_mask"].any() == (agent == selected and not any(last[2:4]))
        assert env.state_space.contains(env.state())
        assert all(info == {"illegal_action": False} for info in env.infos.values())
        returned = (last, env.state())
        kept.append((returned, plain(returned)))
    env.reset()
    assert all(plain(returned) == then for returned, then in kept)


@every_game
def test_an_illegal_action_loses_warns_once_and_leaves_no_trace(game):
    env, fresh = aec(game), aec(game)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for _ in range(2):
            env.reset(seed=0)
            offender = env.agent_selection
            env.step(outside(env.last()[0]["action_mask"]))
            ends = {agent: last[1:] for agent, last in turns(env)}
            assert ends.pop(offender) == (-1, True, False, {"illegal_action": True})
            assert list(ends.values()) == [(1, True, False, {"illegal_action": False})]
    assert len(warned) == 1
    env.reset(seed=4)
    fresh.reset(seed=4)
    assert trace(env) == trace(fresh)


@every_game
def test_an_action_that_is_refused_changes_nothing(game):
    env = aec(game, on_illegal="raise")
    env.reset(seed=0)
    before = plain(env.last())
    with pytest.raises(IllegalMove, match="outside the mask"):
        env.step(outside(env.last()[0]["action_mask"]))
    for action in (-1, 10**30, 395, 1.0, True, "3", None, [1, 2], np.float32(1), np.int64(-1)):
        with pytest.raises(InputError, match="an action must be"):
            env.step(action)
    assert plain(env.last()) == before


@every_game
@pytest.mark.parametrize("kind", [np.int64, np.int32, np.uint16, np.array])
def test_numpy_actions(game, kind):
    env, twin = aec(game), aec(game)
    for each, convert in ((env, int), (twin, kind)):
        each.reset(seed=0, options={"unknown": 1})
        each.step(convert(pick(each.last()[0]["action_mask"], random.Random(0))))
    assert plain(env.last()) == plain(twin.last())


@every_game
def test_use_before_reset_or_after_the_end_says_to_reset(game):
    env = aec(game)
    for use in (env.last, env.state, lambda: env.step(0), lambda: env.observe("player_0")):
        with pytest.raises(RuntimeError, match="reset"):
            use()
    env.reset(seed=0)
    with pytest.raises(InputError, match="Did you mean 'player_"):
        env.observe("player 1")
    trace(env)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(0)


def test_players_who_stall_are_cut_short():
    env = aec("le14", max_turns=7, max_swaps=3)
    env.reset(seed=0)
    names = env.unwrapped.definition.notation.ACTION_NAMES
    while not any(env.last()[2:4]):
        legal = np.flatnonzero(env.last()[0]["action_mask"])
        env.step(next((a for a in legal if names[a].startswith("discard")), legal[-1]))
    assert all(env.truncations.values()) and not any(env.terminations.values())
    assert set(env.rewards.values()) == {0}
    assert env.unwrapped.game.view(0).turns == 7


@pytest.mark.parametrize("name", ["piquet-1", "rubicon-1", "greedy-10", "greedy-14"])
def test_a_record_is_a_place_to_start(name):
    stored = RECORDS[name]
    players = {key: value for key, value in stored["rules"].items() if key == "num_players"}
    env = aec(stored["game"], **players)
    env.reset(options={"record": {**stored, "moves": stored["moves"][:4]}})
    for move in stored["moves"][4:]:
        for action in env.unwrapped.definition.to_actions(move):
            env.step(action)
    assert all(env.terminations.values())
    assert env.unwrapped.game.record()["moves"] == stored["moves"]
    env.reset(options={"record": stored})
    assert all(env.terminations.values())
    env.reset(seed=0)
    assert len(env.unwrapped.game.record()["moves"]) == 1


def test_a_record_of_another_game_is_refused_and_play_goes_on():
    env = aec("le14", num_players=3)
    env.reset(seed=0)
    before = plain(env.last())
    for name in ("piquet-1", "greedy-10"):
        with pytest.raises(InputError, match="the record is of"):
            env.reset(options={"record": RECORDS[name]})
    assert plain(env.last()) == before


@every_game
def test_the_game_is_a_copy_and_the_text_is_the_agents_view(game):
    env = aec(game, render_mode="ansi")
    env.reset(seed=0)
    taken = env.unwrapped.game
    assert " ".join(env.render().split()) == " ".join(str(taken.view()).split())
    taken.play(taken.legal_moves()[0])
    assert len(env.unwrapped.game.record()["moves"]) == 1
    assert isinstance(taken, quatorze.Game)
