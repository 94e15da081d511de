"""The inputs of the network `outs`, against games that are really played."""

import numpy as np
import pytest

import quatorze
from quatorze.agents.le14.network import features
from quatorze.agents.le14.prospects import PROSPECTS
from quatorze.envs.le14.state import ACTIONS, DISCARD, DRAW_STOCK, GIVE_PAIR, PLAY
from tests.reference.le14 import RANKS, splits

OBSERVATION = quatorze.definition("le14").observation


def prospects(observations, masks):
    """Each field, by row and action."""
    found = features(np.ascontiguousarray(observations), masks, outs=True)
    every = np.zeros((masks.size, PROSPECTS.size), np.float32)
    every[found.legal] = found.hands_left[:, -PROSPECTS.size :]
    every = every.reshape(len(masks), ACTIONS, -1)
    assert np.array_equal(every.max(axis=1), found.positions[:, -PROSPECTS.size :])
    return PROSPECTS.read(every)


def random_decisions(steps, **rules):
    batch = quatorze.make_batch("le14", 8, 0, **rules)
    step = batch.reset()
    for _ in range(steps):
        yield step.observations.copy(), step.masks.astype(bool)
        step = batch.step(batch.random_actions())


@pytest.mark.parametrize("players", [2, 4])
def test_a_player_who_follows_the_plans_can_finish_each_swap_as_it_was_planned(players):
    batch = quatorze.make_batch("le14", 16, 0, num_players=players)
    step, network, phases = batch.reset(), quatorze.make_agent("pretrained"), set()
    rows, planned, rng = np.arange(16), np.zeros(16), np.random.default_rng(0)
    for _ in range(300):
        observations, masks = step.observations.copy(), step.masks.astype(bool)
        found, seen = prospects(observations, masks), OBSERVATION.read(observations)
        kept, phase = 2 * found["kept"][..., 0], seen["phase"].argmax(axis=1)
        for row, action in np.argwhere(kept[:, DISCARD + 1 : GIVE_PAIR]):
            assert kept[row, DISCARD + 1 + action] == seen["hand"][row].sum() - 1
        assert (kept == planned[:, None]).any(axis=1)[phase > PLAY].all()
        follows = kept.any(axis=1) & (phase >= PLAY)
        any_plan = ((kept > 0) * rng.random(kept.shape)).argmax(axis=1)
        actions = np.where(follows, any_plan, network.act(observations, masks))
        planned = kept[rows, actions]
        phases |= set(phase[follows].tolist())
        step = batch.step(actions)
    assert phases == {2, 3, 4, 5, 6}


def test_with_no_swaps_the_outs_are_the_draws_after_which_the_hand_splits():
    checked = 0
    for observations, masks in random_decisions(60, max_swaps=0):
        found = prospects(observations, masks)
        for row, action in np.argwhere(masks & found["kept"].any(axis=2)):
            if action == DRAW_STOCK or DISCARD < action < GIVE_PAIR:
                hand = OBSERVATION.read(observations[row])["hand"].copy()
                hand[(action - DISCARD - 1) % 13] -= action != DRAW_STOCK
                kept = tuple(np.repeat(list(RANKS), hand).tolist())
                outs = [splits(kept) or goes_out((*kept, name)) for name in RANKS]
                assert found["outs"][row, action].tolist() == outs
                checked += any(outs)
    assert checked > 200


def goes_out(hand):
    return any(splits(hand[:place] + hand[place + 1 :]) for place in range(len(hand) + 1))


def test_a_player_who_follows_the_ways_out_never_misses_one_that_it_was_shown():
    batch, network = quatorze.make_batch("le14", 16, 0), quatorze.make_agent("pretrained")
    step, promised, swapped = batch.reset(), np.zeros(16, bool), 0
    for _ in range(200):
        observations, masks = step.observations.copy(), step.masks.astype(bool)
        found = prospects(observations, masks)
        out, swaps = found["goes_out"] > 0, found["swaps"].sum(axis=2)
        shown = out.any(axis=1)
        assert shown[promised].all()
        # A meld or a discard comes before a needless swap.
        cost = swaps + ~out * 9 + (np.arange(ACTIONS) >= DRAW_STOCK) * 0.5
        cost[:, DISCARD + 1 : GIVE_PAIR] -= 0.5
        actions = np.where(shown, cost.argmin(axis=1), network.act(observations, masks))
        swapped += np.count_nonzero(shown & (swaps[np.arange(16), actions] > 0))
        seats = step.to_move.copy()
        step = batch.step(actions)
        promised = shown & (step.to_move == seats) & ~step.terminated
    assert swapped > 50


def test_observations_that_no_game_gives_are_safe():
    rng = np.random.default_rng(0)
    for observations, masks in random_decisions(150, num_players=3):
        for name in rng.choice(list(OBSERVATION), 2):
            field = observations[:, OBSERVATION[name]]
            field[:] = rng.integers(rng.choice([1, 2, 256]), size=field.shape)
        masks |= rng.random(masks.shape) < 0.05
        for field in prospects(observations, masks).values():
            assert np.isfinite(field).all() and (field >= 0).all()
