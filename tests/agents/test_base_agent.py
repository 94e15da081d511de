"""Agents with state."""

import numpy as np
import pytest

import quatorze
from tests.bots import timeless
from tests.playing import every_game, one_seat, vector

SHORT = {"piquet": {}, "le14": {"num_players": 3, "max_turns": 12}}


class Counter(quatorze.BaseAgent):
    """Its action depends on how many it has taken in that game, as a recurrent network's would."""

    def __init__(self):
        self.taken, self.games = np.zeros(0, int), 0

    def act(self, observations, masks, games):
        assert len(set(games.ids)) == len(games.ids) and games.ids.max() < games.capacity
        self.taken = np.resize(self.taken, games.capacity)
        self.taken[games.ids] = np.where(games.starts, 0, self.taken[games.ids] + 1)
        self.games += games.starts.sum()
        ranks = self.taken[games.ids] % masks.sum(axis=1)
        return (masks.cumsum(axis=1) > ranks[:, None]).argmax(axis=1)


class CountingChooser:
    """The same play, one game at a time."""

    def new_game(self, seed):
        self.taken = -1

    def pick(self, observation, mask):
        self.taken += 1
        return np.flatnonzero(mask)[self.taken % mask.sum()]

    def choose(self, view):
        return quatorze.build_move(view, self.pick)


@every_game
def test_state_by_game_id_plays_in_batches_as_it_does_alone(game):
    def play(agent):
        return timeless(quatorze.match(game, {"a": agent, "b": "random"}, 10, **SHORT[game]))

    counter = Counter()
    assert play(counter) == play(CountingChooser())
    assert counter.games == 10 * SHORT[game].get("num_players", 2)


@every_game
def test_it_does_so_in_a_vector_environment_and_a_dataset(game, tmp_path):
    def seen(agent):
        envs = vector(game, 5, opponent=[agent, "greedy"][: 1 + (game == "le14")], **SHORT[game])
        first = envs.reset(seed=0)[0]
        return np.stack([first, *(envs.step(envs.action_masks().argmax(1))[0] for _ in range(60))])

    def returns(agent):
        agents, rules = [agent, "greedy"], SHORT[game]
        quatorze.write_dataset(game, agents, tmp_path, 6, reward="margin", overwrite=True, **rules)
        return quatorze.read_dataset(tmp_path)["returns"].tolist()

    assert np.array_equal(seen(Counter()), seen(CountingChooser()))
    assert returns(Counter()) == returns(CountingChooser())


@every_game
def test_choose_is_built_from_act_and_knows_when_a_game_begins(game):
    counter, chooser = Counter(), CountingChooser()
    for seed in range(2):
        played = quatorze.new_game(game, seed, **SHORT[game])
        chooser.new_game(seed)
        while not played.over:
            move = played.legal_moves()[0]
            if played.to_move == 1:
                move = chooser.choose(played.view())
                assert counter.choose(played.view()) == move
            played.play(move)


class Watcher(quatorze.BaseAgent):
    def __init__(self):
        self.views = []

    def act(self, observations, masks):
        return masks.argmax(axis=1)

    def end_game(self, view):
        self.views.append(view)


@every_game
def test_end_game_shows_the_seats_own_last_view_of_every_game(game, tmp_path):
    watcher = Watcher()
    quatorze.match(game, {"w": watcher, "r": "random"}, 3, out=tmp_path, **SHORT[game])
    due = [
        quatorze.from_record(record).view(record["players"].index("w")).information_state()
        for record in quatorze.open_results(tmp_path).records()
    ]
    assert sorted(view.information_state() for view in watcher.views) == sorted(due)
    assert all(view.over for view in watcher.views)


def test_an_opponent_sees_the_end_once_with_its_id_if_it_asks():
    class Numbered(Watcher):
        def end_game(self, view, game_id):
            self.views.append((view, game_id))

    env = one_seat("piquet", opponent=(watcher := Numbered()), seat=0)
    env.reset(seed=0)
    while not env.step(env.action_masks().argmax())[2]:
        assert not watcher.views
    assert watcher.views == [(env.unwrapped.game.view(1), 0)]


def test_an_error_in_end_game_is_a_forfeit():
    class Sore(Watcher):
        def end_game(self, view):
            assert view.winner == view.seat

    fair = quatorze.match("piquet", [Watcher(), "random"], 5)
    with pytest.warns(quatorze.ForfeitWarning, match="in end_game, it raised AssertionError"):
        sore = quatorze.match("piquet", [Sore(), "random"], 5)
    assert 0 < sore.forfeits == 10 - fair.wins < 10


class Learner(Watcher):
    remembers = True

    def act(self, observations, masks):
        """It plays otherwise once it has seen a dozen games."""
        assert len(self.views) < 12
        return super().act(observations, masks)


@pytest.mark.parametrize("play", [quatorze.match, quatorze.tournament])
def test_one_that_remembers_is_refused_on_duplicate_deals(play, tmp_path):
    with pytest.raises(quatorze.InputError, match="duplicate=False"):
        play("piquet", [Learner(), "greedy"], 2)
    with pytest.raises(quatorze.InputError, match="one worker"):
        play("piquet", [Learner(), "greedy"], 2, workers=2, duplicate=False)
    assert play("piquet", [Learner(), "greedy"], 2, duplicate=False).games == 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::quatorze.ForfeitWarning")
def test_a_named_one_keeps_its_memory_between_chunks_and_cannot_resume_without_it(tmp_path):
    def play(deals):
        agents = [f"{__name__}:Learner", "greedy"]
        return quatorze.match("piquet", agents, deals, duplicate=False, out=tmp_path)

    assert play(12).forfeits == 4  # the first chunk is ten deals
    with pytest.raises(quatorze.InputError, match="lost its memory"):
        play(60)


def test_a_subclass_needs_a_way_to_move_and_sound_attributes():
    with pytest.raises(quatorze.InputError, match="needs choose"):
        quatorze.match("piquet", [quatorze.BaseAgent(), "greedy"], 1)
    with pytest.raises(quatorze.InputError, match="history must be"):
        quatorze.match("piquet", [type("Odd", (Watcher,), {"history": -1})(), "greedy"], 1)
