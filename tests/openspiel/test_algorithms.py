"""OpenSpiel's own algorithms run on the games."""

import numpy as np
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import ismcts, mcts, outcome_sampling_mccfr

import quatorze
from quatorze.openspiel import as_agent
from tests.openspiel.walking import load

pytestmark = pytest.mark.openspiel
full_games = pytest.mark.parametrize(
    ("name", "rules"), [("piquet", {}), ("le14", {"max_swaps": 1, "max_turns": 100})]
)


@full_games
def test_outcome_sampling_mccfr_learns_a_policy_that_plays(name, rules):
    np.random.seed(0)
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(load(name, **rules))
    for _ in range(10):
        solver.iteration()
    regrets, averages = map(np.concatenate, zip(*solver._infostates.values(), strict=True))
    assert np.isfinite([regrets, averages]).all() and regrets.min() < 0
    agents = [as_agent(solver.average_policy()), "random"]
    assert quatorze.match(name, agents, deals=2, rules=rules).forfeited == 0


def searcher(game, player, seed, simulations=5):
    rng = np.random.RandomState(seed)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), 1.5, simulations, -1, rng)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, rng.random))
    return bot


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("piquet", {}),
        ("piquet", {"variant": "rubicon", "declarations": "manual"}),
        ("le14", {"max_turns": 10}),
    ],
)
def test_ismcts_plays_a_match(name, rules):
    result = quatorze.match(name, [as_agent(searcher), "greedy"], deals=1, rules=rules)
    assert result.faults == [] and result.games == 2


def test_ismcts_beats_random_play():
    agent = as_agent(lambda *arguments: searcher(*arguments, simulations=30))
    result = quatorze.match("piquet", [agent, "random"], deals=60, rules={"variant": "mini"})
    assert result.interval[0] > 0.5


@full_games
def test_nfsp_learns_with_finite_losses(name, rules):
    from open_spiel.python.pytorch import nfsp

    env = rl_environment.Environment(load(name, **rules))
    env.seed(0)
    sizes = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"]
    settings = {"batch_size": 32, "min_buffer_size_to_learn": 32, "learn_every": 8}
    agents = [nfsp.NFSP(player, *sizes, [32], 1000, 0.5, **settings) for player in range(2)]
    for _ in range(10):
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.current_player()].step(step).action])
        for agent in agents:
            agent.step(step)
    assert np.isfinite([agent.loss for agent in agents]).all()
