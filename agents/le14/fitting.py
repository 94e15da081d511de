"""Fit the network of `prospects.py`, by temporal differences on games of the heuristics.

python -m quatorze.agents.le14.fitting prospects.safetensors
"""

import argparse
import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import save
from torch import Tensor, nn

from quatorze.agents.global_state import preserved_generators
from quatorze.agents.le14.built_ins import BUILT_INS
from quatorze.agents.le14.endings import list_finalists
from quatorze.agents.le14.greedy import greedy
from quatorze.agents.le14.heuristics import GLANCE, GLANCE_WORK, heuristic
from quatorze.agents.le14.plans import end_turn_so, swaps_left
from quatorze.agents.le14.prospects import TABLES
from quatorze.agents.le14.race import INPUTS, USUAL, describe, inputs_used, survey_hand
from quatorze.agents.le14.solver import explore, prepare
from quatorze.envs.core.rng import key_for
from quatorze.envs.core.state import MAX_SEATS, NOBODY
from quatorze.envs.io.files import write_atomically
from quatorze.envs.jit.arrays import Ints, Of, Records
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import mix, scratch
from quatorze.envs.le14.rules import apply, start
from quatorze.envs.le14.spec import SPEC
from quatorze.envs.le14.state import PLAY, State
from quatorze.envs.runtime.policy import PolicyState, random_below, reset_policy_state

GAMES = 300_000
SHARES = {2: 1.0, 3: 0.4, 4: 0.4}  # of the games asked for, by the number of players
SHEDDING_SHARE = 0.5  # of those again, for a table where somebody sheds
WIDE, NARROW = 128, 32
MAX_TURNS = 80
TRACES = (1.0, 0.8, 0.6, 0.5, 0.5, 0.5, 0.4, 0.4, 0.4, 0.3, 0.3, 0.3)  # lambda, for each epoch
RATE, DECAY, MINIBATCH = 0.003, 0.05, 1024
_HORIZON = 12  # turns, past which a trace has all but faded
_STRAYS = 4  # one turn in so many ends at random, as the search asks about such endings too
_STRAY_ENTRIES = 3 * 6
SOUND, SHEDDER, PLAIN = range(3)  # played by `heuristic`, `shed` and `greedy`

TURN = np.dtype(
    [
        ("inputs", "u1", (INPUTS,)),
        ("chance", "f4"),  # of the mover's going out
        ("went_out", "?"),
        ("last_packet", "?"),
        ("strayed", "?"),
        ("ends", "?"),  # the game
    ],
    align=True,
)
Turns = Annotated[Records, Of(TURN, 1)]


@kernel
def move_of(kind: int, state: State, policy_state: PolicyState, shedder: PolicyState) -> int:
    if kind == PLAIN:
        return greedy(state, policy_state)
    return heuristic(state, shedder if kind == SHEDDER else policy_state)


@kernel
def play_game(
    state: State,
    kinds: Ints,
    policy_state: PolicyState,
    shedder: PolicyState,
    key: int,
    turns: Turns,
) -> int:
    """Play the game of this key, with a player of each kind. Note each turn, and say how many."""
    glance, surveys, endings = scratch(GLANCE_WORK), scratch(MAX_SEATS), scratch(_STRAY_ENTRIES)
    state["key"] = key
    reset_policy_state(policy_state, mix(key, -1))
    reset_policy_state(shedder, mix(key, -2))
    start(state)
    while state["to_move"] != NOBODY:
        number, mover = int(state["turns"]), int(state["to_move"])
        turn, packets, kind = turns[number], state["packets_left"][mover], kinds[mover]
        prepare(glance, state, GLANCE, swaps_left(state), False)
        for seat in range(state["players"]):
            surveys[seat] = survey_hand(state, glance, seat)
        turn["chance"] = describe(state, surveys, turn["inputs"][:])
        apply(state, move_of(kind, state, policy_state, shedder))
        drawn, turn["strayed"] = state["turns"] == number and state["phase"] == PLAY, False
        if kind == SOUND and drawn and not random_below(policy_state, _STRAYS):
            explore(glance, state["hand"][mover], False)
            listed = list_finalists(state, policy_state, glance, surveys[:0], endings)
            end_turn_so(state, policy_state, glance, endings[random_below(policy_state, listed)])
            turn["strayed"] = True
        while state["turns"] == number:
            apply(state, move_of(kind, state, policy_state, shedder))
        turn["went_out"] = state["packets_left"][mover] < packets or state["winner"] == mover
        turn["last_packet"], turn["ends"] = packets == 0, state["to_move"] == NOBODY
    return int(state["turns"])


def company(players: int, key: int) -> Ints:
    """The kinds at a table where one player is sound, and another is not."""
    luck = np.random.default_rng(key % 2**64)
    unsound = (SHEDDER, PLAIN, PLAIN)
    rest = luck.choice((SOUND, *unsound), players - 2)
    return luck.permutation([SOUND, luck.choice(unsound), *rest])


def play(players: int, shedding: bool, numbers: range, seed: int) -> Records:
    """The turns of these games, leaving out the few that drag on."""
    rules = SPEC.rules.parse({"num_players": players, "max_turns": MAX_TURNS})
    state, key = SPEC.new_states(rules)[0], key_for(seed, "fitting", players)
    policy_state, shedder = (
        BUILT_INS[name].policy({}).new_states()[0] for name in ("heuristic", "shed")
    )
    turns, played = np.zeros(MAX_TURNS, TURN), bytearray()
    for number in numbers:
        kinds = company(players, mix(key, ~number)) if shedding else np.full(players, SOUND)
        length = play_game(state, kinds, policy_state, shedder, mix(key, number), turns)
        if not state["truncated"]:
            played += turns[:length].tobytes()
    return np.frombuffer(played, TURN)


class Fit:
    """Values are by place in the order of play, the mover first."""

    def __init__(self, players: int, shedding: bool, turns: Records) -> None:
        self.players, self.turns = players, turns
        used = inputs_used(players, shedding)
        self.inputs = torch.from_numpy(turns["inputs"])[:, :used]
        self.scale = torch.tensor(1 / USUAL[:used]).float()
        self.went_out = torch.tensor(turns["went_out"].astype(np.int64))
        self.layers = [nn.Linear(*sizes) for sizes in pairwise((used, WIDE, NARROW, 2 * MAX_SEATS))]

    def logits(self, rows: Tensor) -> Tensor:
        """For each of these turns: if the mover stays in, and if he goes out."""
        first, second, last = self.layers
        logits = last(second(first(self.inputs[rows] * self.scale).relu_()).relu_())
        return logits.view(-1, 2, MAX_SEATS)[:, :, : self.players]

    @torch.no_grad()
    def returns(self, trace: float) -> Tensor:
        """Lambda-returns, less the luck of each draw, and cut where a player strayed."""
        turns, rows = self.turns, torch.arange(len(self.turns))
        won = torch.eye(self.players)[0]
        values = torch.cat([self.logits(part).softmax(dim=2) for part in rows.split(4096)])
        values[torch.tensor(turns["last_packet"]), 1] = won
        before = values[:, 0].lerp(values[:, 1], torch.tensor(turns["chance"])[:, None])
        after, ends = values[rows, self.went_out], torch.tensor(turns["ends"])[:, None]
        traces, returns = trace * torch.tensor(~turns["strayed"])[:, None], after
        for _ in range(_HORIZON):
            later = (before + traces * (returns - after)).roll((-1, 1), (0, 1))
            returns = torch.where(ends, won, later)
        return returns

    def run(self) -> list[NDArray[np.float32]]:
        """Each layer as `prospects.py` reads it: a row an input, unscaled, and then the biases."""
        optimiser = torch.optim.AdamW(
            nn.ModuleList(self.layers).parameters(), weight_decay=DECAY, fused=True
        )
        usable = torch.tensor(np.flatnonzero(~(self.turns["strayed"] | self.turns["ends"])))
        for epoch, trace in enumerate(TRACES):
            returns, batches = (
                self.returns(trace),
                usable[torch.randperm(len(usable))].split(MINIBATCH),
            )
            for number, rows in enumerate(batches):
                done = (epoch + number / len(batches)) / len(TRACES)
                optimiser.param_groups[0]["lr"] = RATE * (1 - done)
                logits = self.logits(rows)[torch.arange(len(rows)), self.went_out[rows]]
                optimiser.zero_grad()
                nn.functional.cross_entropy(logits, returns[rows]).backward()
                optimiser.step()
        first, *rest = (torch.vstack([each.weight.T, each.bias]).detach() for each in self.layers)
        unused = torch.zeros(INPUTS - len(self.scale), WIDE)
        first = torch.vstack([first[:-1] * self.scale[:, None], unused, first[-1]])
        return [layer.numpy() for layer in (first, *rest)]


def network_for(players: int, shedding: bool, games: int, seed: int) -> list[NDArray[np.float32]]:
    share = SHARES[players] * (SHEDDING_SHARE if shedding else 1)
    turns = play(players, shedding, range(math.ceil(games * share)), seed)
    with preserved_generators():
        torch.manual_seed(seed)
        return Fit(players, shedding, turns).run()


def fit(path: Path, games: int, seed: int = 0) -> None:
    """Write a network for each kind of table."""
    networks = [network_for(players, shedding, games, seed) for players, shedding in TABLES]
    layers = {str(n): np.stack(layer) for n, layer in enumerate(zip(*networks, strict=True))}
    write_atomically(path, save(layers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--games", type=int, default=GAMES)
    parser.add_argument("--seed", type=int, default=0)
    fit(**vars(parser.parse_args()))
