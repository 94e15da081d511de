"""Saved policies: our own, those in the package, and users' SB3 models."""

import pickle
import random
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from sb3_contrib import MaskablePPO

import quatorze
from quatorze import InputError
from quatorze.agents.neural.saved import FOLDERS
from quatorze.agents.neural.tensors import read_tensors, write_tensors
from quatorze.training.config import Config
from tests.playing import one_seat, positions

SHIPPED = [
    ("pretrained", "piquet", {}),
    ("pretrained", "piquet", {"variant": "rubicon"}),
    *(("pretrained", "le14", {"num_players": players}) for players in (2, 3, 4)),
    ("expert", "piquet", {}),
    ("expert", "piquet", {"target": 100}),
    ("expert", "le14", {}),
    ("expert:quick=true", "le14", {}),
    ("expert", "le14", {"num_players": 4}),
]
POLICY = FOLDERS / "pretrained" / "piquet-classic.safetensors"


@pytest.mark.parametrize(("agent", "game", "rules"), SHIPPED, ids=str)
def test_a_shipped_policy_beats_greedy_and_has_its_configuration(agent, game, rules):
    definition = quatorze.definition(game)
    policy = quatorze.make_agent(agent).policy_for(definition, definition.rules.parse(rules))
    trained = {
        name: value for name, value in policy.about["training"].items() if name != "steps_done"
    }
    assert Config.of(tomllib.loads(policy.path.with_suffix(".toml").read_text())) == Config.of(
        trained
    )
    result = quatorze.match(game, [agent, "greedy"], 200, rules=rules)
    assert result.interval[0] > 1.1 / policy.rules.seats
    assert result.score == quatorze.match(game, [policy, "greedy"], 200, rules=rules).score


def test_the_shipped_policies_are_small():
    assert 0 < sum(path.stat().st_size for path in FOLDERS.rglob("*.safetensors")) < 10**7


@pytest.mark.parametrize(("rules", "deals"), [({}, 4000), ({"target": 100}, 1000)], ids=str)
def test_expert_beats_pretrained_at_piquet(rules, deals):
    result = quatorze.match("piquet", ["expert", "pretrained"], deals, rules=rules, workers=1)
    assert result.interval[0] > 0.5


@pytest.mark.parametrize(
    ("target", "file"),
    [(None, "classic"), (49, "classic"), (50, "classic-target"), (200, "classic-target")],
)
def test_expert_picks_its_network_by_the_rules_from_a_view_or_an_observation(target, file):
    path = FOLDERS / "expert" / f"piquet-{file}.safetensors"
    agents = [quatorze.make_agent(name) for name in ("expert", path)]
    env = one_seat("piquet", target=target, dtype=np.uint8)
    seen, masks = env.reset(seed=0)[0][None], env.unwrapped.action_masks()[None]
    assert np.array_equal(*(agent.action_probabilities(seen, masks) for agent in agents))
    view = quatorze.new_game("piquet", 0, target=target).view()
    first, second = (quatorze.inspect(agent, view).probabilities for agent in agents)
    assert first == second


@pytest.mark.parametrize(
    ("game", "rules"), [("piquet", {"variant": "rubicon"}), ("le14", {"num_players": 3})], ids=str
)
def test_expert_is_refused_where_it_has_no_weights(game, rules):
    with pytest.raises(InputError, match=f"expert has no policy for {game}"):
        quatorze.match(game, ["expert", "greedy"], 1, rules=rules)


def test_a_run_starts_from_the_quick_expert_if_it_is_asked_for():
    starts = [
        Config.of({"game": "le14", "init_from": name}) for name in ("expert", "expert:quick=true")
    ]
    assert [(each.network, each.width) for each in starts] == [("outs", 64), ("cards", 128)]


def test_a_packaged_name_comes_before_a_run_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "expert").mkdir()
    (tmp_path / "expert" / "best.safetensors").write_bytes(POLICY.read_bytes())
    assert quatorze.match("piquet", ["expert", "pretrained"], 50).margin != 0
    assert quatorze.match("piquet", ["./expert", "pretrained"], 50).margin == 0
    quatorze.Mixture(["./expert"]).save("mixed.json")
    assert quatorze.match("piquet", ["mixed.json", "pretrained"], 50).margin == 0


def test_a_policy_plays_its_likeliest_action_unless_told_otherwise():
    views = [game.view() for game in positions("piquet", {}, 0) if not game.over]

    def moves(name, seed):
        agent = quatorze.make_agent(name, seed)
        return [agent.choose(view) for view in views * 3]

    assert moves(POLICY, 1) == moves(POLICY, 2) == moves("pretrained", 3)
    drawn = f"{POLICY}:deterministic=false"
    assert moves(drawn, 1) == moves(drawn, 1) != moves(drawn, 2)


def test_loading_a_policy_leaves_global_random_state_alone():
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    one_seat("piquet", opponent=str(POLICY)).reset(seed=0)
    after = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    assert before == after


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def resaved(path, version=1, kind="policy", weights=None, **changes):
    tensors, about = read_tensors(POLICY, "policy")
    about = {key: value for key, value in about.items() if key not in ("format", "version")}
    write_tensors(path, kind, (weights or dict)(tensors), about | {"version": version} | changes)


def flipped(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


DAMAGE = {
    "damaged, or is not": lambda path: path.write_bytes(POLICY.read_bytes()[:-100]),
    "is not a saved policy": lambda path: path.write_bytes(
        pickle.dumps(Planted(path.parent / "x"))
    ),
    "checksum does not match": lambda path: path.write_bytes(flipped(POLICY.read_bytes())),
    "not a quatorze policy": lambda path: safetensors.torch.save_file({"a": torch.ones(1)}, path),
    "'checkpoint' file, not a policy": lambda path: resaved(path, kind="checkpoint"),
    "reads up to 4": lambda path: resaved(path, version=5),
    "encoding v7": lambda path: resaved(path, encoding=7),
    "unknown game": lambda path: resaved(path, game="whist"),
    "size mismatch": lambda path: resaved(path, network={"kind": "cards", "width": 3, "depth": 2}),
    "not finite": lambda path: resaved(
        path, weights=lambda t: {k: v * np.nan for k, v in t.items()}
    ),
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_a_wrong_or_damaged_policy_is_refused_with_the_reason_and_runs_no_code(reason, tmp_path):
    DAMAGE[reason](path := tmp_path / "policy.safetensors")
    with pytest.raises(InputError, match=reason):
        quatorze.make_agent(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_policy_refuses_another_game_and_other_essential_rules(tmp_path):
    with pytest.raises(InputError, match="plays piquet, not le14"):
        quatorze.match("le14", [POLICY, "greedy"], 1)
    with pytest.raises(InputError, match="any_rules=true"):
        quatorze.match("piquet", [POLICY, "greedy"], 1, variant="rubicon")
    assert quatorze.match("piquet", [f"{POLICY}:any_rules=true", "greedy"], 1, variant="rubicon")
    with pytest.raises(InputError, match="not a training run"):
        quatorze.make_agent(tmp_path)


def test_an_sb3_model_plays_as_it_predicts_and_only_when_named_as_one(tmp_path):
    env = one_seat("piquet")
    model = MaskablePPO("MlpPolicy", env, n_steps=64, seed=0).learn(64)
    model.save(path := tmp_path / "mine.zip")
    agent, (observation, _), over = quatorze.make_agent(f"sb3:{path}"), env.reset(seed=0), False
    while not over:
        masks = env.action_masks()
        action = model.predict(observation, action_masks=masks, deterministic=True)[0]
        assert agent.act(observation[None], masks[None]) == [action]
        observation, _, over, _, _ = env.step(action)
    with pytest.raises(InputError, match="runs code as it loads"):
        quatorze.make_agent(path)
    with pytest.raises(InputError, match="le14 needs"):
        quatorze.match("le14", [f"sb3:{path}", "greedy"], 1)
