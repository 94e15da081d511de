"""The Gymnasium environment, and its two vector forms."""

import copy
import pickle
import random
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import SubprocVecEnv, VecMonitor

import quatorze
from quatorze import IllegalMove, InputError
from tests.playing import (
    RECORDS,
    every_game,
    every_setup,
    one_seat,
    outside,
    pick,
    picks,
    plain,
    vector,
)

TWINS = [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]


def finish(env, seed=0):
    """Random play to the end of the game. Returns what each step gave."""
    rng, steps = random.Random(seed), []
    while not (steps and any(steps[-1][2:4])):
        steps.append(env.step(pick(env.action_masks(), rng)))
    return steps


def run(vec, steps, seed=0):
    """Random play in either vector form. Yields what each step gives."""
    rng = random.Random(seed)
    for _ in range(steps):
        yield vec.step(picks(vec.action_masks(), rng))


def started(form, game, num_envs, seed, **arguments):
    """A vector form, and its first observations."""
    if form == "sb3":
        vec = quatorze.make_vec_env(game, num_envs, seed=seed, **arguments)
        return vec, vec.reset()
    vec = vector(game, num_envs, **arguments)
    return vec, vec.reset(seed=seed)[0]


both_forms = pytest.mark.parametrize("form", ["sb3", "gymnasium"])


@every_game
@pytest.mark.filterwarnings("ignore:an action outside the mask")
def test_both_libraries_checks_pass_with_the_defaults(game, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # Gymnasium tries every render mode
    check_env(one_seat(game).unwrapped)
    env_checker.check_env(one_seat(game))


@every_setup
def test_the_return_is_the_seats_own_payoff(game, rules):
    rules = {name: value for name, value in rules.items() if name != "max_turns"}
    players, ended_by_another = rules.get("num_players", 2), 0
    for seat in range(players):
        env = one_seat(game, seat=seat, reward="margin", **rules)
        for seed in range(3):
            assert env.reset(seed=seed)[1]["seat"] == seat
            steps, end = finish(env, seed), env.unwrapped.game
            due = end.margins[seat] / {"piquet": 100, "le14": 14}[game]
            assert end.over and sum(step[1] for step in steps) == pytest.approx(due)
            assert np.array_equal(steps[-1][0], end.view(seat).observation())
            record = end.record()
            last_mover = quatorze.from_record({**record, "moves": record["moves"][:-1]}).to_move
            ended_by_another += last_mover != seat
    assert ended_by_another


@every_setup
def test_a_seed_fixes_cards_seats_and_opponents(game, rules):
    used, fresh = (one_seat(game, opponent="random", **rules) for _ in range(2))
    used.reset(seed=8)
    finish(used)
    seats = set()
    for seed in (1, *[None] * 7):
        first = used.reset(seed=seed)
        assert plain(first) == plain(fresh.reset(seed=seed))
        assert plain(finish(used)) == plain(finish(fresh))
        seats.add(first[1]["seat"])
    assert len(seats) > 1


@every_game
@pytest.mark.parametrize("twin", TWINS)
def test_a_copy_in_mid_game_goes_on_alike_and_alone(game, twin):
    env = one_seat(game, opponent="random")
    env.reset(seed=0)
    env.step(pick(env.action_masks(), random.Random(0)))
    same, other = twin(env), twin(env)
    elsewhere = plain(finish(other, seed=5))
    assert plain(finish(same)) == plain(finish(env)) != elsewhere
    assert same.unwrapped.game.record() == env.unwrapped.game.record()


@every_game
def test_what_is_returned_never_changes_and_keeps_its_keys(game):
    env = one_seat(game)
    kept = [env.reset(seed=0)]
    then, rng = plain(kept), random.Random(0)
    while len(kept) == 1 or not any(kept[-1][2:4]):
        assert np.array_equal(kept[-1][-1]["action_mask"], env.action_masks())
        kept.append(env.step(pick(env.action_masks(), rng)))
        then.append(plain(kept[-1]))
    env.reset()
    assert plain(kept) == then
    assert {tuple(step[-1]) for step in kept} == {("action_mask", "illegal_action", "seat")}


@every_game
def test_illegal_actions(game):
    env, fresh = one_seat(game), one_seat(game, on_illegal="raise")
    env.reset(seed=0)
    with pytest.warns(UserWarning, match="outside the mask"):
        _, *ending, info = env.step(outside(env.action_masks()))
    assert ending == [-1, True, False] and info["illegal_action"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    assert plain(env.reset(seed=1)) == plain(fresh.reset(seed=1))
    with pytest.raises(IllegalMove):
        fresh.step(outside(fresh.action_masks()))
    for action in (-1, 1000, 0.0, None, "pass"):
        with pytest.raises(InputError, match="an action must be"):
            fresh.step(action)
    assert plain(finish(env)) == plain(finish(fresh))


def test_a_record_is_a_place_to_start_for_one_game():
    stored, env = RECORDS["rubicon-1"], one_seat("piquet", seat=0)
    start = {**stored, "moves": stored["moves"][:3]}
    observation, _ = env.reset(seed=0, options={"record": start})
    assert np.array_equal(observation, quatorze.from_record(start).view(0).observation())
    finish(env)
    env.reset()
    assert env.unwrapped.game.rules.variant == "classic"
    with pytest.raises(InputError, match="ends before"):
        env.reset(options={"record": stored})


@both_forms
@every_setup
def test_a_sub_environment_plays_as_a_single_one_does(form, game, rules):
    vec, observations = started(form, game, 3, seed=4, opponent="random", **rules)
    env, rng, games = one_seat(game, opponent="random", **rules), random.Random(0), 0
    assert np.array_equal(env.reset(seed=4)[0], observations[0])
    while games < 2:
        actions = picks(vec.action_masks(), rng)
        observation, reward, terminated, truncated, info = env.step(actions[0])
        observations, rewards, *flags, infos = vec.step(actions)
        assert rewards[0] == pytest.approx(reward)
        if form == "sb3":
            assert (flags[0][0], infos[0]["TimeLimit.truncated"]) == (
                terminated or truncated,
                truncated,
            )
            assert infos[0]["seat"] == info["seat"]
            last = infos[0].get("terminal_observation")
        else:
            assert (flags[0][0], flags[1][0]) == (terminated, truncated)
            last = infos["final_obs"][0] if "final_obs" in infos else None
        assert plain(last) == plain(observation if terminated or truncated else None)
        if last is not None:
            observation, games = env.reset()[0], games + 1
        assert np.array_equal(observations[0], observation)


@both_forms
@every_game
def test_sub_environments_deal_differently(form, game):
    def deals(seed):
        vec, first = started(form, game, 64, seed)
        later = [step[0] for step in run(vec, 6)]
        return {row.tobytes() for row in np.concatenate([first, *later], axis=1)}

    assert len(deals(0) | deals(1) | deals(None) | deals(None)) == 4 * 64
    assert deals(0) == deals(0)


@both_forms
@every_game
@pytest.mark.parametrize("twin", TWINS)
def test_vector_forms_copy_and_never_change_what_they_returned(form, game, twin):
    vec, _ = started(
        form, game, 8, seed=0, opponent="random", **{"le14": {"max_turns": 9}}.get(game, {})
    )
    list(run(vec, 3))
    same = twin(vec)
    kept = [(step, plain(step)) for step in run(vec, 40)]
    assert [plain(step) for step in run(same, 40)] == [then for _, then in kept]
    assert all(plain(step) == then for step, then in kept)
    assert any(np.any(step[2:-1]) for step, _ in kept)


@both_forms
@every_game
def test_bad_actions_in_a_vector_form(form, game):
    vec, _ = started(form, game, 4, seed=0)
    good = picks(vec.action_masks(), random.Random(0))
    for actions in (good[:3], good + 0.0, good[None], good - 1000, None, [[0], [0, 1], 0, 0]):
        with pytest.raises(InputError):
            vec.step(actions)
    good[2] = outside(vec.action_masks()[2])
    with pytest.warns(UserWarning, match="outside the mask"):
        _, rewards, terminated, *_, infos = vec.step(good.tolist())
    flagged = (
        [info["illegal_action"] for info in infos] if form == "sb3" else infos["illegal_action"]
    )
    assert list(flagged) == terminated.tolist() == (rewards == -1).tolist() == [0, 0, 1, 0]
    assert vec.action_masks().any(axis=1).all()


class FirstMove:
    def choose(self, view):
        return view.legal_moves()[0]


class FirstAction:
    def act(self, observations, masks):
        return masks.argmax(axis=1)


@pytest.mark.parametrize("opponent", [FirstMove(), FirstAction(), [FirstMove(), "greedy"]])
def test_opponents_may_be_live_objects(opponent):
    vec, _ = started("gymnasium", "le14", 4, 0, opponent=opponent, num_players=3, max_turns=9)
    assert sum(step[3].sum() for step in run(vec, 30)) >= 4


@every_game
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Training and eval env")
def test_masks_in_other_processes_in_evaluation_and_after_loading(game, tmp_path):
    make = partial(gymnasium.make, f"quatorze:quatorze/{game.capitalize()}-v0", on_illegal="raise")
    workers = SubprocVecEnv([make] * 2, start_method="fork")
    try:
        judged = VecMonitor(quatorze.make_vec_env(game, 2, seed=0, on_illegal="raise"))
        evaluation = MaskableEvalCallback(judged, n_eval_episodes=2, eval_freq=32, verbose=0)
        model = MaskablePPO("MlpPolicy", workers, n_steps=32, n_epochs=1, seed=0)
        model.learn(64, callback=evaluation).save(tmp_path / "model")
        assert -1 <= evaluation.last_mean_reward <= 1
        loaded, observations = MaskablePPO.load(tmp_path / "model"), workers.reset()
        for _ in range(30):
            masks = get_action_masks(workers)
            actions = loaded.predict(observations, action_masks=masks)[0]
            assert masks[[0, 1], actions].all()
            observations = workers.step(actions)[0]
    finally:
        workers.close()
