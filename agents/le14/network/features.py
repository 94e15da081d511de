"""The inputs of Le 14's network: the position, and the hand that each legal action would leave."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.le14.network.hands import (
    ALL_PAIRS,
    HAND_INPUTS,
    PAIRS_TO,
    image,
    rank_set,
    write_flags,
    write_hand,
)
from quatorze.agents.neural.networks.spec import scale_for
from quatorze.envs.jit.arrays import ByteRows, Bytes, Ints, Matrix, Vector
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import lowest, scratch, without_lowest
from quatorze.envs.le14.combinations import (
    COMBINATION_RANKS,
    HEAP,
    MERGED,
    ONE,
    PAIR_HEAP,
    PAIR_SUM,
    PAIRS_IN,
    SPLIT,
    SUMS_IN,
)
from quatorze.envs.le14.encoding import OBSERVATION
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

_HAND, _TOP, _PAIR, _TABLE, _PHASE = map(
    OBSERVATION.start, ("hand", "top_discards", "pair", "table", "phase")
)
_SCALE, _SIZE = scale_for(OBSERVATION.high), OBSERVATION.size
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


def features(observations: NDArray[np.uint8], masks: NDArray[np.bool_]) -> Features:
    """What the actor reads. `observations` must be contiguous, and may have more columns."""
    legal = masks.ravel().nonzero()[0]
    positions = np.zeros((len(observations), POSITION_INPUTS), np.float32)
    out = Features(positions, np.zeros((len(legal), HAND_INPUTS), np.float32), legal)
    _write_features.unchecked(observations, *out)
    return out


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
