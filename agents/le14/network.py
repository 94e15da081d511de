"""Le 14's own network in kernels: its inputs and its forward pass.

Melds and swaps keep a hand's sum modulo 14, which is therefore the rank of its final discard. The
features say which ranks the hand holds, and which it could get by swaps or after a trade. The
network `outs` also reads those of `prospects.py`.

A set of ranks is a word with 13 bits, the ace lowest. A set of pairs has 42, and what a table
offers has those of its pairs and then those of its ranks.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.le14.prospects import PROSPECTS, seen_states, write_prospects
from quatorze.agents.neural.architecture import OUTS
from quatorze.agents.neural.forward import (
    CompiledForward,
    NetworkSpec,
    Weights,
    add_layer,
    assign,
    relu,
    scale_for,
    set_sum,
)
from quatorze.envs.jit.arrays import ByteRows, Bytes, FlagRows, Ints, Matrices, Matrix, Vector
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, lowest, scratch, without_lowest
from quatorze.envs.jit.vectors import dot
from quatorze.envs.le14.combinations import (
    COMBINATION_RANKS,
    HEAP,
    MERGED,
    ONE,
    PAIR_HEAP,
    PAIR_RANKS,
    PAIR_SUM,
    PAIRS_IN,
    SPLIT,
    SUMS_IN,
    allowed,
    cards_in,
    singles,
    total,
)
from quatorze.envs.le14.encoding import OBSERVATION
from quatorze.envs.le14.options import Le14Rules
from quatorze.envs.le14.state import (
    ACTIONS,
    COMBINATIONS,
    DISCARD,
    DRAW_DISCARD,
    GIVE_PAIR,
    GIVING,
    PAIRS,
    PICK,
    TAKE_PAIR,
    TAKING,
    TRADE,
    TRADING_TO,
)

_STEPS = 3  # copies of a rank that the network tells apart
_SIZE_AT, _TOTAL_AT, _LAST_AT, _WAYS_AT = _STEPS * 13, _STEPS * 13 + 8, 51, 65
HAND_INPUTS = _WAYS_AT + 6 * 13 + 7
ALL_PAIRS = (1 << PAIRS) - 1


def rank_set(ranks: Iterable[int]) -> int:
    return sum({1 << rank - 1 for rank in ranks})


def _by_byte(images: list[int]) -> NDArray[np.int64]:
    """For each byte of a set and each value of it: the union of its members' images."""
    padded = np.array(images + [0] * (48 - len(images))).reshape(6, 1, 8)
    return np.bitwise_or.reduce(padded * (np.arange(256)[:, None] >> np.arange(8) & 1), axis=2)


def _pairs_by_rank(ranks: Iterable[int]) -> list[int]:
    """For each rank, the set of the pairs for which `ranks` has it."""
    ranks = list(ranks)
    return [sum(1 << pair for pair in range(PAIRS) if ranks[pair] == r) for r in range(1, 14)]


_IMAGES = np.stack(
    [
        _by_byte([rank_set(pair) for pair in PAIR_RANKS]),
        _by_byte([rank_set([sum(pair)]) for pair in PAIR_RANKS]),
        _by_byte(_pairs_by_rank(map(sum, PAIR_RANKS))),
        _by_byte(_pairs_by_rank(high for high, _ in PAIR_RANKS)),
        _by_byte(_pairs_by_rank(low * (low < high) for high, low in PAIR_RANKS)),
    ]
)
_RANKS_IN, _SUMS_OF, PAIRS_TO, _WITH_HIGH, _WITH_OTHER_LOW = range(5)
# The ranks of each meld of up to four cards
_SHORT_MELDS = np.array([rank_set(ranks) * (len(ranks) <= 4) for ranks in COMBINATION_RANKS])


@inline_kernel
def image(mapping: int, members: int) -> int:
    """Turn a set of pairs into a set of ranks, or the reverse."""
    union = 0
    for byte in range(6):
        union |= int(_IMAGES[mapping, byte, members >> 8 * byte & 255])
    return union


@inline_kernel
def write_flags(out: Vector, at: int, word: int) -> None:
    """Set the inputs for a word's bits. The others must be 0 already."""
    while word:
        out[at + lowest(word)] = 1
        word = without_lowest(word)


@inline_kernel
def _melded(hand: int) -> int:
    ranks = 0
    for word in range(2):
        melds = allowed(hand, word)
        while melds:
            ranks |= int(_SHORT_MELDS[64 * word + lowest(melds)])
            melds = without_lowest(melds)
    return ranks


@inline_kernel
def write_hand(hand: int, offered: int, tradable: int, out: Vector) -> None:
    """`tradable` has the pairs that one more trade could offer. `out` must hold zeros."""
    for rank in range(13):
        for step in range(_STEPS):
            out[13 * step + rank] = hand >> 4 * rank & 15 > step
    value = total(hand)
    write_flags(out, _SIZE_AT, bit(min(max(cards_in(hand) - 1, 0), 8)) - 1)
    write_flags(out, _TOTAL_AT, bit(min(value // 14, 4)) - 1)
    out[_LAST_AT + value % 14] = 1

    pairs, ranks, sums = offered & ALL_PAIRS, offered >> PAIRS, singles(hand)
    held, by_giving = sums >> PAIRS, image(_SUMS_OF, allowed(hand, 2)) & ranks
    by_taking = image(_RANKS_IN, sums & pairs)
    near = by_giving | by_taking
    paired = image(_WITH_HIGH, near | held) & image(_WITH_OTHER_LOW, near | held)
    ways = (
        _melded(hand),
        by_giving,
        by_taking,
        image(_RANKS_IN, sums & tradable),
        image(_SUMS_OF, paired) & ranks,
        image(_RANKS_IN, image(PAIRS_TO, near) & pairs),
    )
    last = bit(value % 14) >> 1
    out[_WAYS_AT + 6 * 13] = held & last != 0
    for way in range(6):
        write_flags(out, _WAYS_AT + 13 * way, ways[way])
        out[_WAYS_AT + 6 * 13 + 1 + way] = ways[way] & last != 0


_HAND, _TOP, _PAIR, _TABLE, _PHASE = map(
    OBSERVATION.start, ("hand", "top_discards", "pair", "table", "phase")
)
_SCALE = scale_for(OBSERVATION.high)
_SIZE = OBSERVATION.size
_REST_AT = HAND_INPUTS + PAIRS + 13
POSITION_INPUTS = _REST_AT + _SIZE - COMBINATIONS

_OFFERS = PAIRS_IN | np.array([rank_set(ranks) for ranks in COMBINATION_RANKS]) << PAIRS
# For each combination and pair traded: the pairs that the result holds
_GAINS = PAIRS_IN[MERGED] * (PAIRS_IN[:, None] >> np.arange(PAIRS) & 1)
_GAINS |= PAIRS_IN[SPLIT] * (SUMS_IN[:, None] >> np.arange(PAIRS) & 1)
# Each action's change to the hand. A swap's first action counts as the whole swap.
_CHANGES = np.zeros(ACTIONS, np.int64)
_CHANGES[:COMBINATIONS] = -HEAP
_CHANGES[TAKE_PAIR : TAKE_PAIR + PAIRS] = PAIR_HEAP - ONE[PAIR_SUM]
_CHANGES[GIVE_PAIR : GIVE_PAIR + PAIRS] = ONE[PAIR_SUM] - PAIR_HEAP
_CHANGES[DISCARD + 1 : DISCARD + 14] = -ONE[1:]
_ANY_HEAP = (1 << 4 * 13) - 1


class Features(NamedTuple):
    positions: Matrix  # by row
    hands_left: Matrix  # by legal action
    legal: Ints  # by legal action: its index in the flattened masks


def input_sizes(outs: bool) -> tuple[int, int]:
    """Those of a position and of a hand left, in the network `outs` or else in `cards`."""
    return POSITION_INPUTS + outs * PROSPECTS.size, HAND_INPUTS + outs * PROSPECTS.size


def features(observations: NDArray[np.uint8], masks: NDArray[np.bool_], outs: bool) -> Features:
    """What the actor reads. `observations` must be contiguous, and may have more columns."""
    legal, (of_position, of_hand) = masks.ravel().nonzero()[0], input_sizes(outs)
    positions = np.zeros((len(observations), of_position), np.float32)
    hands_left = np.zeros((len(legal), of_hand), np.float32)
    _write_features.unchecked(observations, positions, hands_left, legal)
    if outs:
        write_prospects.unchecked(seen_states(observations), legal, positions, hands_left)
    return Features(positions, hands_left, legal)


@inline_kernel
def _heap(seen: Bytes, at: int) -> int:
    heap = 0
    for rank in range(13):
        heap |= (int(seen[at + rank]) & 15) << 4 * rank
    return heap


@inline_kernel
def _read_table(seen: Bytes, gains: Ints, offered: Ints) -> None:
    """Find the pairs that a trade of each pair would bring, and what is offered once and twice."""
    gains[:] = offered[:] = 0
    for laid in range(COMBINATIONS):
        copies = int(seen[_TABLE + laid])
        if copies:
            again = -1 if copies > 1 else offered[0]
            offered[1] |= _OFFERS[laid] & again
            offered[0] |= _OFFERS[laid]
            for pair in range(PAIRS):
                gains[pair] |= _GAINS[laid, pair]


@inline_kernel
def _tradable(offered: int, gains: Ints) -> int:
    trades, pairs = offered & ALL_PAIRS & image(PAIRS_TO, offered >> PAIRS), 0
    while trades:
        pairs |= int(gains[lowest(trades)])
        trades = without_lowest(trades)
    return pairs


@inline_kernel
def _pair_in_hand(seen: Bytes) -> int:
    """The number of the pair of the swap under way, or 0."""
    heap = _heap(seen, _PAIR)
    for pair in range(PAIRS if heap else 0):
        if PAIR_HEAP[pair] == heap:
            return pair
    return 0


@inline_kernel
def _write_rest(seen: Bytes, out: Vector) -> None:
    """The whole observation but the table."""
    for at in range(_TABLE):
        out[_REST_AT + at] = seen[at] * _SCALE[at]
    for at in range(_PHASE, _SIZE):
        out[_REST_AT + at - COMBINATIONS] = seen[at] * _SCALE[at]


@kernel
def _write_features(
    observations: ByteRows, positions: Matrix, hands_left: Matrix, legal: Ints
) -> None:
    gains, offered, entry = scratch(PAIRS), scratch(2), 0
    for row in range(len(observations)):
        seen = observations[row]
        _read_table(seen, gains, offered)
        once, twice = int(offered[0]), int(offered[1])
        hand, tradable, pair = _heap(seen, _HAND), _tradable(once, gains), _pair_in_hand(seen)
        write_hand(hand, once, tradable, positions[row])
        write_flags(positions[row], HAND_INPUTS, once)
        _write_rest(seen, positions[row])

        # A pick completes the swap under way, so that swap's change to the hand applies.
        taken = int(seen[_PHASE + TAKING]) - int(seen[_PHASE + GIVING])
        hand += taken * int(_CHANGES[TAKE_PAIR + pair])
        splitting = seen[_PHASE + GIVING] or seen[_PHASE + TRADING_TO]
        while entry < len(legal) and legal[entry] < (row + 1) * ACTIONS:
            action = int(legal[entry]) - row * ACTIONS
            left, after = hand + int(_CHANGES[action]), once
            if action == DRAW_DISCARD:
                left += _heap(seen, _TOP)
            elif PICK <= action < DRAW_DISCARD:
                old = action - PICK
                new = SPLIT[old, pair] if splitting else MERGED[old, pair]
                after = once & ~int(_OFFERS[old]) | twice | int(_OFFERS[new])
            elif action >= TRADE:
                after |= int(gains[action - TRADE])
            # With `hide`, a hand can lack the cards that an action takes from it.
            write_hand(left & _ANY_HEAP, after, tradable, hands_left[entry])
            entry += 1


class Forward(CompiledForward):
    def __init__(self, weights: Weights, width: int, depth: int, outs: bool = False) -> None:
        super().__init__(weights, width, OBSERVATION.size, ACTIONS)
        self._outs, (of_position, of_hand) = outs, input_sizes(outs)
        square = [*(f"score.0.{2 * layer}" for layer in range(depth)), "asks"]
        self._weights = (
            self.layer("position.0", of_position),
            self.layer("hand_left", of_hand),
            self.take("action.weight", ACTIONS, None),
            np.stack([self.layer(name) for name in square]),
            np.stack([self.take(f"{name}.bias", None) for name in (*square, "position.0")]),
            self.take("score.1.weight", 1, None)[0],
            self.take("score.1.bias", 1),
        )
        self.check_all_taken()

    def write(self, observations: ByteRows, masks: FlagRows, logits: Matrix, out: Matrix) -> None:
        work = np.empty((3, self.units), np.float32)
        inputs = features(observations, masks, self._outs)
        _write_logits.unchecked(*inputs, logits, out, work, *self._weights)


@kernel
def _write_logits(
    positions: Matrix,
    hands_left: Matrix,
    legal: Ints,
    logits: Matrix,
    summaries: Matrix,
    work: Matrix,
    position: Matrix,
    hand_left: Matrix,
    embeddings: Matrix,
    square: Matrices,
    biases: Matrix,
    last: Vector,
    last_bias: Vector,
) -> None:
    depth, asks, entry = len(square) - 1, work[2], 0
    for row in range(len(logits)):
        assign(summaries[row], biases[depth + 1])
        add_layer(summaries[row], positions[row], position)
        relu(summaries[row])
        assign(asks, biases[depth])
        add_layer(asks, summaries[row], square[depth])
        while entry < len(legal) and legal[entry] < (row + 1) * ACTIONS:
            action = legal[entry] - row * ACTIONS
            set_sum(work[0], asks, embeddings[action])
            add_layer(work[0], hands_left[entry], hand_left)
            relu(work[0])
            for layer in range(depth):
                units = work[layer + 1 & 1]
                assign(units, biases[layer])
                add_layer(units, work[layer & 1], square[layer])
                relu(units)
            logits[row, action] = dot(work[depth & 1], last) + last_bias[0]
            entry += 1


def potential(observations: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The share of its packets that the seat has emptied. A meld alone is no progress."""
    return np.divide(3 - observations[:, OBSERVATION.start("packets_left")], 4, dtype=np.float32)


def rules_of(observation: NDArray[np.uint8]) -> Le14Rules:
    """The number of players in the game that this observation comes from."""
    return Le14Rules(num_players=int(observation[OBSERVATION.start("players")]))


NETWORKS = NetworkSpec(
    f"{__package__}.modules", Forward, potential, rules_of, {OUTS: {"outs": True}}
)
