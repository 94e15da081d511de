"""The built-in networks: their kernels against torch, and what each may and may not read."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import quatorze
from quatorze.agents.le14.network import features
from quatorze.agents.neural.architecture import Architecture
from quatorze.agents.neural.layers import take_rows
from quatorze.agents.neural.tensors import as_arrays
from tests.playing import every_game
from tests.reference.le14_features import Afterstates, HandFeatures


def decisions(game, steps=40, history=0, **rules):
    batch, seen = quatorze.make_batch(game, 16, 0, history=history, **rules), []
    step = batch.reset()
    for _ in range(steps):
        seen.append((step.observations.copy(), step.masks.astype(bool)))
        step = batch.step(batch.random_actions())
    return [np.concatenate(column) for column in zip(*seen, strict=True)]


def untrained(game, *architecture, **inputs):
    """With weights large enough for every one to matter."""
    torch.manual_seed(0)
    actor = Architecture(*architecture, **inputs).actor(quatorze.definition(game))
    for weights in actor.requires_grad_(False).parameters():
        weights.normal_(0, 0.15)
    return actor


@pytest.mark.parametrize(("width", "depth"), [(1, 1), (64, 2), (70, 3), (300, 1)])
@pytest.mark.parametrize(
    ("game", "kind", "rules"),
    [
        ("piquet", "cards", {"variant": "rubicon", "declarations": "manual"}),
        ("le14", "cards", {"num_players": 3}),
        ("le14", "outs", {"num_players": 3}),
    ],
    ids=str,
)
def test_the_compiled_forward_pass_gives_the_logits_of_torch(game, kind, rules, width, depth):
    actor, (observations, masks) = untrained(game, kind, width, depth), decisions(game, **rules)
    weights = as_arrays(actor.state_dict())
    forward = Architecture(kind, width, depth).compiled(quatorze.definition(game), weights)
    found = forward(observations, masks)
    for ours, theirs in zip(
        found, actor(torch.tensor(observations), torch.tensor(masks)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)
    assert np.array_equal(forward(observations[300:301], masks[300:301])[0], found[0][300:301])
    with pytest.raises(quatorze.InputError, match="expected rows of"):
        forward(observations[:, 1:], masks)


def test_the_features_of_le14_match_their_plain_reference():
    observations, masks = decisions("le14", 400, num_players=4)
    rows, actions = torch.tensor(masks).nonzero(as_tuple=True)
    assert {action // 64 for action in actions.tolist()} >= set(range(6))
    hands, offers, tradable = Afterstates()(torch.tensor(observations).float(), rows, actions)
    now, after = HandFeatures()(hands, offers, tradable).split([len(masks), len(rows)])
    position = torch.cat([now, offers[: len(masks)]], dim=1)
    found = features(observations, masks, outs=False)
    assert np.array_equal(found.hands_left, after)
    assert np.array_equal(found.positions[:, : position.shape[1]], position)


def test_the_network_outs_is_refused_in_piquet_before_a_run_begins(tmp_path):
    with pytest.raises(quatorze.InputError, match="piquet has no network outs"):
        quatorze.train("piquet", tmp_path / "run", network="outs")
    assert not list(tmp_path.iterdir())


def test_a_lookup_has_the_gradient_that_torch_gives_it():
    table, rows = torch.randn(5, 3, requires_grad=True), torch.tensor([4, 0, 4, 2])
    ours, theirs = (
        torch.autograd.grad(taken.square().sum(), table)[0]
        for taken in (take_rows(table, rows), table[rows])
    )
    assert torch.allclose(ours, theirs)


def test_the_piquet_network_treats_the_suits_alike():
    spec, order, actor = (
        quatorze.definition("piquet"),
        [2, 0, 3, 1],
        untrained("piquet", "cards", 16, 2),
    )
    observations = decisions("piquet")[0]
    turned, masks = observations.copy(), torch.ones(len(observations), 83, dtype=torch.bool)
    for name, field in spec.observation.read(turned).items():
        if field.shape[1:] == (4, 9) or name.endswith("voids"):
            field[:] = field[:, order]
    plain, other = (
        actor(torch.tensor(each), masks)[0][:, :72].view(-1, 2, 4, 9)
        for each in (observations, turned)
    )
    assert torch.allclose(plain[:, :, order], other, atol=1e-5)
    assert not torch.allclose(plain, other, atol=1e-5)


@every_game
def test_the_history_network_reads_the_events_and_their_order(game):
    actor = untrained(game, "history", 16, 1, history=8)
    observations, masks = map(torch.tensor, decisions(game, history=8))
    swapped = observations.clone()
    swapped[:, -16:-14], swapped[:, -2:] = observations[:, -2:], observations[:, -16:-14]
    plain, other = (actor(each, masks)[0] for each in (observations, swapped))
    assert (plain != other).any(dim=1).float().mean() > 0.8
    assert (plain[~masks] < -1e7).all()


@pytest.mark.slow
def test_the_shipped_networks_play_without_loading_torch():
    program = (
        "import quatorze, sys\n"
        "for game in quatorze.GAMES: quatorze.match(game, ['pretrained', 'expert'], 2, workers=1)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)
