"""Digests of what a seed gives in each form of environment, and of the public names."""

import hashlib
import inspect
import json
import random
from importlib import import_module

import numpy as np
import typer

import quatorze
from quatorze.cli import app
from tests.playing import SETUPS, aec, picks, plain, trace, vector


def _batch(game, rules):
    batch = quatorze.make_batch(game, 16, seed=3, reward="margin", **rules)
    return [plain(batch.reset()), *(plain(batch.step(batch.random_actions())) for _ in range(200))]


def _pettingzoo(game, rules):
    env = aec(game, **rules)
    env.reset(seed=3)
    steps, ended = trace(env), env.unwrapped.game
    return steps, ended.record(), [ended.view(seat).information_state() for seat in (0, 1)]


def _vector(game, rules):
    envs, rng = vector(game, 4, opponent="random", **rules), random.Random(0)
    first = plain(envs.reset(seed=3)[0])
    return first, [plain(envs.step(picks(envs.action_masks(), rng))[:4]) for _ in range(100)]


def _choose(game, rules):
    played, agents = quatorze.new_game(game, 3, **rules), ["pretrained", "random"]
    agents = [quatorze.make_agent(name, seed=3) for name in agents]
    while not played.over:
        played.play(agents[min(played.to_move, 1)].choose(played.view()))
    return played.record(), np.array(played.view(0).sample(3).view(1).observation()).tolist()


FORMS = {
    f"{form.__name__[1:]} {game} {json.dumps(rules)}": (form, game, rules)
    for form in (_batch, _pettingzoo, _vector, _choose)
    for game, rules in SETUPS[:5]
}


def digest(name):
    form, game, rules = FORMS[name]
    return hashlib.sha256(repr(form(game, rules)).encode()).hexdigest()[:20]


def public_names():
    """Each public name, with a function's arguments in order; each command, with its flags."""
    found = {}
    for module in map(import_module, ("quatorze", "quatorze.piquet", "quatorze.le14")):
        for name in module.__all__:
            value = getattr(module, name)
            parameters = inspect.signature(value).parameters if inspect.isfunction(value) else {}
            found[f"{module.__name__}.{name}"] = {
                key: each.kind.name
                for key, each in parameters.items()
                if "VAR" not in str(each.kind)
            }
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for each in command.params for flag in each.opts if flag.startswith("--")]
        found[f"quatorze {name}"] = dict.fromkeys(flags, "FLAG")
    return found
