"""Our agents play inside OpenSpiel, and its bots and policies play in our matches."""

import random

import gymnasium
import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy

import quatorze
from quatorze import InputError
from quatorze.agents.mixture import Mixture
from quatorze.openspiel import AgentBot, AgentPolicy, OpenSpielAgent, as_agent
from tests.openspiel.walking import SMALLEST, TWO_PICKS, after, deal, decisions, load

pytestmark = pytest.mark.openspiel


class Spy(pyspiel.Bot):
    """Plays the legal action at one place in the list, and keeps each state that it is handed."""

    def __init__(self, place=0):
        super().__init__()
        self.place, self.states = place, []

    def step(self, state):
        self.states.append(state)
        return state.legal_actions()[self.place]


class RandomBot(OpenSpielAgent):
    def make_bot(self, game, player, seed):
        return pyspiel.make_uniform_random_bot(player, seed)


class Counting(quatorze.BaseAgent):
    """Weighs each action by its number, and the first by the newest event as well."""

    history = 1

    def action_probabilities(self, observations, masks):
        weights = np.arange(1.0, masks.shape[1] + 1) * masks
        weights[np.arange(len(masks)), masks.argmax(axis=1)] += observations[:, -2]
        return weights


@pytest.mark.parametrize("name", quatorze.GAMES)
@pytest.mark.parametrize("agent", ["greedy", "pretrained"])
def test_our_bot_makes_the_agents_own_moves(name, agent):
    game = load(name)
    bot, ours = AgentBot(game, agent), quatorze.make_agent(agent)
    state, rng, moves, actions = game.new_initial_state(), random.Random(0), 0, []
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
            continue
        view = state.view()
        actions.append(bot.step(state))
        state.apply_action(actions[-1])
        if game.definition.notation.is_whole(actions):
            assert game.definition.to_move(actions) == ours.choose(view)
            moves, actions = moves + 1, []
    assert moves > 20


@pytest.mark.parametrize("name", quatorze.GAMES)
def test_our_bot_beats_openspiels_random_one_in_its_own_loop(name):
    game = load(name)
    bots = [pyspiel.make_uniform_random_bot(0, 0), AgentBot(game, "heuristic", seed=0)]
    won = [pyspiel.evaluate_bots(game.new_initial_state(), bots, seed)[1] for seed in range(12)]
    assert np.mean(won) > 0.5


def test_our_bot_finishes_a_move_that_another_began():
    game = load("le14", max_turns=30)
    bot = AgentBot(game, "greedy", seed=0)
    for state in decisions(game, 0):
        assert bot.step(state) in state.legal_actions()


def test_our_policy_has_the_agents_probabilities_or_its_likeliest_action():
    game, agent = load("piquet"), Counting()
    *_, (state, _) = zip((s.clone() for s in decisions(game, 0)), range(24), strict=False)
    given = AgentPolicy(game, agent).action_probabilities(state)
    by_move = {state.action_to_string(action): share for action, share in given.items()}
    assert len(given) > 1
    assert by_move == pytest.approx(quatorze.inspect(agent, state.view()).probabilities)
    agent.deterministic = True
    assert AgentPolicy(game, agent).action_probabilities(state)[max(given, key=given.get)] == 1


@pytest.mark.parametrize("name", quatorze.GAMES)
def test_their_bot_is_handed_a_state_that_owes_nothing_to_the_hidden_cards(name):
    true = quatorze.new_game(name, 0)
    for _ in range(2):
        true.play(true.legal_moves()[0])
    view, handed = true.view(), []
    for game in (true, view.sample(1), view.sample(2)):
        agent = as_agent(spy := Spy())
        agent.new_game(7)
        assert agent.choose(game.view()) in view.legal_moves()
        handed.append([state.node.states.tobytes() for state in spy.states])
        assert spy.states[0].view() == view
        assert spy.states[0].node.view(1 - view.seat).hand != true.view(1 - view.seat).hand
    assert handed[0] == handed[1] == handed[2]


def test_their_player_0_is_elder_whoever_won_the_cut():
    handed = []
    for elder in (0, 1):
        lines = ["deal QC KC AC QD KD AD"]
        record = {"game": "piquet", "rules": SMALLEST | {"elder": elder}, "moves": lines}
        as_agent(spy := Spy(), load("piquet", **SMALLEST)).choose(
            quatorze.from_record(record).view()
        )
        handed += spy.states
    true = after(load("piquet", **SMALLEST), *deal("QC KC AC QD"))
    for state in handed:
        assert state.current_player() == 0
        assert state.information_state_string() == true.information_state_string()
        assert state.information_state_tensor() == true.information_state_tensor()
        while not state.is_terminal():
            state.apply_action(state.legal_actions()[0])
        view = state.view(0)
        assert (
            state.returns()[0] == (1 if view.winner == view.seat else -1)
            and view.seat == view.elder
        )


def test_their_bot_remembers_the_order_of_its_picks():
    class HighestFirst(Spy):
        def step(self, state):
            self.states.append(state)
            return max(action for action in state.legal_actions() if action != 72)

    lines = ["deal JC QC KC AC JD QD KD AD"]
    ours = quatorze.from_record({"game": "piquet", "rules": TWO_PICKS, "moves": lines})
    agent = as_agent(spy := HighestFirst())
    for move in (agent.choose(ours.view()), "exchange KC"):
        ours.play(move)
    agent.choose(ours.view())
    true = after(
        load("piquet", **TWO_PICKS),
        *deal("JC QC KC AC"),
        *("pick QC to exchange", "pick JC to exchange", "exchange the picked cards"),
        *deal("JD QD"),
        *("pick KC to exchange", "exchange the picked cards", "deal KD"),
    )
    assert spy.states[-1].information_state_string() == true.information_state_string()


@pytest.mark.parametrize("name", quatorze.GAMES)
def test_their_bots_and_policies_enter_a_tournament(name):
    rules = {"max_turns": 20} if name == "le14" else {}
    entrants = [
        as_agent([pyspiel.make_uniform_random_bot(player, 0) for player in range(2)], label="list"),
        as_agent(lambda game, player, seed: pyspiel.make_stateful_random_bot(game, player, seed)),
        as_agent(policy.UniformRandomPolicy(load(name, **rules))),
        "greedy",
    ]
    result = quatorze.tournament(name, entrants, deals=2, rules=rules)
    assert result.faults == [] and result.forfeited == 0 and len(result.agents) == 4


def test_their_agents_play_the_same_in_other_processes():
    uniform = as_agent(policy.UniformRandomPolicy(load("piquet", **SMALLEST)))
    entrants = [f"{__name__}:RandomBot", uniform]
    here, there = (
        quatorze.match("piquet", entrants, deals=40, rules=SMALLEST, workers=workers)
        for workers in (1, 2)
    )
    assert here.forfeited == there.forfeited == 0
    assert (here.wins, here.margin) == (there.wins, there.margin)


def test_their_bots_can_be_the_opponents_in_an_environment():
    opponent = as_agent([pyspiel.make_uniform_random_bot(player, 0) for player in range(3)])
    env = gymnasium.make("quatorze/Le14-v0", opponent=opponent, num_players=3, max_turns=9)
    env.reset(seed=0)
    while not any(env.step(env.unwrapped.action_masks().argmax())[2:4]):
        pass
    assert env.unwrapped.game.view(0).turns == 9


def test_a_failing_bot_forfeits():
    with pytest.warns(quatorze.ForfeitWarning, match="IndexError"):
        result = quatorze.match("piquet", [as_agent(Spy(place=99)), "greedy"], deals=1)
    assert result.forfeits == 2


def test_a_changed_policy_is_not_mixed_into_stored_results(tmp_path):
    def play(place):
        agents = [as_agent(Spy(place), label="bot"), "greedy"]
        return quatorze.match("piquet", agents, deals=2, rules=SMALLEST, out=tmp_path)

    assert play(0).wins == play(0).wins
    with pytest.raises(InputError, match="changed"):
        play(-1)


def test_what_cannot_cross_is_refused():
    game = load("piquet", **SMALLEST)
    native = as_agent(lambda *_: pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 1, 9))
    for attempt, cause in [
        (lambda: native.choose(quatorze.new_game("piquet", 0).view()), "crash"),
        (lambda: as_agent(pyspiel.make_uniform_random_bot(0, 0)), "one player"),
        (lambda: as_agent("greedy"), "bot or policy"),
        (lambda: AgentBot(pyspiel.load_game("kuhn_poker"), "greedy"), "quatorze_piquet"),
        (lambda: AgentBot(game, "greedy").step(game.new_initial_state()), "no player"),
        (lambda: AgentPolicy(game, Mixture(["greedy", "random"])), "AgentBot"),
        (lambda: quatorze.match("piquet", [as_agent(Spy(), game), "greedy"], 1), "mini"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()
