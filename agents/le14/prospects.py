"""The inputs that the network `outs` adds to `cards`: what each legal action leads to.

An action is described by a way to end the turn after it. If the hand can go out, that is the
solver's way. If not, a swap is followed by the best plan that begins with it, and a draw by the
discard that keeps the most outs. All of this is worked out from the observation alone.
"""

import numpy as np
from numpy.typing import NDArray

from quatorze.agents.le14.heuristic import (
    finish_swap,
    next_out_probabilities,
    possible_stock,
    sample_cards,
)
from quatorze.agents.le14.outs import (
    QUICK_WORDS,
    cards_among,
    draw_probability,
    one_swap_outs,
    outs_on_table,
    prepare_quick,
    second_draw_probability,
    solved_outs,
    swaps_left,
)
from quatorze.agents.le14.positions import (
    DEPTH,
    END,
    HAND,
    NEW_HAND,
    NODE_WORDS,
    ROOT,
    WAY_OUT,
    explore,
    if_swaps_allowed,
    may_go_out,
    offers_at,
    one_of_each,
    prepare,
    top_discard,
    words_for,
    write_swaps,
    write_way_out,
)
from quatorze.agents.search.top_k import UNIT
from quatorze.envs.core import loops
from quatorze.envs.core.layout import Field, Layout
from quatorze.envs.core.state import MAX_SEATS, NOBODY
from quatorze.envs.jit.arrays import Ints, Matrix, Vector
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, clone, count, restore, scratch
from quatorze.envs.le14.combinations import HEAP, ONE, PAIR_HEAP, cards_in, top_rank, total
from quatorze.envs.le14.encoding import OBSERVATION
from quatorze.envs.le14.hidden import unseen_by
from quatorze.envs.le14.rules import apply, offer_draw, offer_lay_out, offer_play, survey_table
from quatorze.envs.le14.spec import SPEC
from quatorze.envs.le14.state import (
    ACTIONS,
    CARDS,
    COMBINATIONS,
    COPIES,
    DISCARD,
    DRAW,
    DRAW_STOCK,
    GIVE_PAIR,
    GIVING,
    LAY_OUT,
    PICK,
    PLAY,
    STATE,
    TAKE_PAIR,
    TAKING,
    TRADE,
    TRADING_TO,
    State,
    States,
)

PROSPECTS = Layout(
    Field("goes_out", (), 1, "the hand is emptied"),
    Field("swaps", (3,), 1, "flags: the turn takes at least one, two or three more"),
    Field("outs", (13,), 1, "the draws with which the hand kept goes out"),
    Field("out_probabilities", (3,), 1, "of drawing one; with one swap; on the draw after a miss"),
    Field("kept", (2,), 1, "the size and the sum of that hand"),
    Field("threat", (2,), 1, "the probability that the next player goes out; the pairs on offer"),
)
_SIZE = PROSPECTS.size
_GOES_OUT, _SWAPS, _OUTS, _PROBABILITIES, _KEPT, _THREAT = map(PROSPECTS.start, PROSPECTS)
_SPREAD = 8  # Probabilities are multiplied by this, as good moves differ by a few hundredths.
_GUESSES, _QUICK_GUESSES = 64, 16  # of the next player's hand; plans are chosen by the first few
_POSITIONS = 96  # among which the plans are sought
_TREE_WORDS = words_for(_POSITIONS)
_CARD = 0.08  # A plan gains this for each card kept, since more cards combine in more ways.
_LARGE = 8  # cards; the second draw of a hand that large takes too long to work out
_MOST_SWAPS = 16
_MOST_ACTIONS = 3 * _MOST_SWAPS + CARDS
_COUNTS = (HEAP[:, None] >> np.arange(0, 52, 4) & 15).astype(np.float32)
_is_legal = SPEC.specialise(loops).is_legal


def seen_states(observations: NDArray[np.uint8]) -> States:
    """Redacted states with the observer in seat 0. Each game ends with the turn under way.

    With `hide`, or made up, an observation may show cards that the pack does not hold. Kernels
    check no bounds, so nobody is to move in its state.
    """
    seen = OBSERVATION.read(observations[:, : OBSERVATION.size])
    hand, known, pile, top = seen["hand"], seen["known"], seen["pile"], seen["top_discards"][:, 0]
    states, ones = np.zeros(len(observations), STATE), ONE[1:]
    states["hand"][:, 0], states["known"] = hand @ ones, known @ ones
    states["size"] = seen["hand_sizes"].clip(max=CARDS)
    states["size"][:, 0] = hand.sum(axis=1)
    states["pile_heap"] = pile @ ones
    states["pile"][:, 0], states["pile_size"] = top.argmax(axis=1) + 1, (top * pile).any(axis=1)
    states["restocked"][:, 0] = seen["restocked"].clip(max=COPIES) @ ones
    states["shuffles"] = 1 + seen["restocked"].any(axis=1)
    states["pair"] = np.equal.outer(seen["pair"] @ ones, PAIR_HEAP).argmax(axis=1)
    states["source"] = np.equal.outer(seen["source"] @ ones, HEAP).argmax(axis=1)
    states["table"], states["phase"] = seen["table"], seen["phase"].argmax(axis=1)
    states["players"], states["stock_size"] = seen["players"].clip(2, MAX_SEATS), seen["stock_size"]
    states["max_swaps"] = seen["swaps_left"].clip(max=_MOST_SWAPS)
    shown = seen["table"] @ _COUNTS + hand + pile + known[:, 1:].sum(axis=1)
    possible = (shown <= COPIES).all(axis=1) & hand.any(axis=1)
    states["to_move"], states["winner"] = np.where(possible, 0, NOBODY), NOBODY
    return states


@kernel
def _offer_actions(state: State, begun: Ints) -> int:
    """Find the legal actions before any swap under way, and list that swap's. Returns how many."""
    for combination in range(COMBINATIONS):
        if state["table"][combination]:
            state["laid"][combination >> 6] |= bit(combination & 63)
    survey_table(state)
    phase = int(state["phase"])
    if phase == DRAW:
        offer_draw(state)
    elif phase == LAY_OUT:
        offer_lay_out(state, state["hand"][0])
    else:
        offer_play(state, state["hand"][0])
    first = TAKE_PAIR if phase == TAKING else GIVE_PAIR if phase == GIVING else TRADE
    begun[0], begun[1] = first + int(state["pair"]), PICK + int(state["source"])
    return int(phase > PLAY) + int(phase == TRADING_TO)


@inline_kernel
def _finds_way_out(state: State, work: Ints) -> bool:
    prepare_quick(work, state)
    return may_go_out(work, state["hand"][0]) and explore(work, state["hand"][0], True) != 0


@kernel
def _best_discard(state: State, stock: int) -> int:
    hand, best, most = state["hand"][0], 0, -1
    discards = one_of_each(hand)
    while discards:
        rank = top_rank(discards)
        discards -= ONE[rank]
        outs = cards_among(outs_on_table(state, hand - ONE[rank]), stock)
        if outs > most:
            best, most = rank, outs
    return best


@kernel
def _find_plans(
    state: State, begun: Ints, hands: Ints, stock: int, tree: Ints, plans: Ints
) -> None:
    """Give each action after those `begun` the best ending in `tree` that it leads to, if any.

    Only the first way to each hand counts, so a swap that leads nowhere new has no plan.
    """
    merits, swaps = scratch(ACTIONS), scratch(_MOST_ACTIONS)
    offers, threats = scratch(2), scratch(14)
    prepare(tree, state, _POSITIONS, swaps_left(state), False)
    explore(tree, state["hand"][0], False)
    for node in range(ROOT + NODE_WORDS, tree[END], NODE_WORDS):
        if not tree[node + NEW_HAND]:
            continue
        write_swaps(tree, node, swaps)
        hand, follows = tree[node + HAND], True
        for place in range(len(begun)):
            follows &= swaps[place] == begun[place]
        if not follows:
            continue
        offers_at(tree, node, offers)
        action, discards = swaps[len(begun)], one_of_each(hand)
        next_out_probabilities(state, hands, stock, offers[0], offers[1], discards << 4, threats)
        while discards:
            rank = top_rank(discards)
            discards -= ONE[rank]
            outs = one_swap_outs(hand - ONE[rank], offers[0], offers[1], False)
            merit = UNIT * (draw_probability(outs, stock) + _CARD * cards_in(hand)) - threats[rank]
            if not plans[action] or merit > merits[action]:
                plans[action], merits[action] = node << 4 | rank, merit


@kernel
def _play_plan(state: State, tree: Ints, plan: int) -> int:
    """Returns its number of swaps."""
    swaps = scratch(_MOST_ACTIONS)
    for action in swaps[: write_swaps(tree, plan >> 4, swaps)]:
        apply(state, action)
    apply(state, DISCARD + (plan & 15))
    return tree[(plan >> 4) + DEPTH]


@kernel
def _end_turn(state: State, work: Ints, stock: int) -> int:
    """Go out if the solver can, and else discard. Returns the number of swaps."""
    actions = scratch(_MOST_ACTIONS)
    while state["phase"] > PLAY:
        apply(state, finish_swap(state, work))
    if state["to_move"] == NOBODY:
        return 0
    if not _finds_way_out(state, work):
        apply(state, DISCARD + _best_discard(state, stock))
        return 0
    for action in actions[: write_way_out(work, actions)]:
        apply(state, action)
    return work[work[WAY_OUT] + DEPTH]


@kernel
def _write_kept(after: State, work: Ints, stock: int, out: Vector) -> None:
    kept, after["swaps"] = after["hand"][0], 0
    prepare_quick(work, after)
    ranks, near = solved_outs(work, kept), outs_on_table(after, kept)
    for rank in range(13):
        out[_OUTS + rank] = ranks >> rank + 1 & 1
    out[_PROBABILITIES] = _SPREAD * draw_probability(ranks, stock)
    out[_PROBABILITIES + 1] = _SPREAD * draw_probability(near, stock)
    if cards_in(kept) < _LARGE:
        out[_PROBABILITIES + 2] = _SPREAD * second_draw_probability(after, kept, ranks, stock)
    out[_KEPT], out[_KEPT + 1] = cards_in(kept) / 2, total(kept) / 14


@kernel
def _write_threat(state: State, after: State, hands: Ints, stock: int, out: Vector) -> None:
    pairs = if_swaps_allowed(after, after["table_pairs"])
    sums = if_swaps_allowed(after, after["table_sums"])
    top, by_top = top_discard(after), scratch(14)
    next_out_probabilities(state, hands, stock, pairs, sums, bit(4 * top), by_top)
    out[_THREAT], out[_THREAT + 1] = _SPREAD * by_top[top] / UNIT, count(pairs) / 4


@kernel
def _guess_next_hands(state: State, hands: Ints) -> None:
    """The keys are fixed, so that an observation always gives the same inputs."""
    known, unseen = state["known"][1], unseen_by(state, 0)
    hidden = min(state["size"][1] - cards_in(known), cards_in(unseen))
    for key in range(len(hands)):
        hands[key] = known + sample_cards(unseen, hidden, key)


@kernel
def _write_position(root: State, legal: Ints, by_action: Matrix, greatest: Vector) -> None:
    work, hands, plans = scratch(QUICK_WORDS), scratch(_GUESSES), scratch(ACTIONS)
    tree, begun = scratch(_TREE_WORDS), scratch(2)
    begun = begun[: _offer_actions(root, begun)]
    state, stock = clone(root), possible_stock(root, 0)
    for action in begun:
        if not _is_legal(state, action):
            return
        apply(state, action)
    _guess_next_hands(root, hands)
    drawing = root["phase"] == DRAW
    can_go_out = not drawing and _finds_way_out(root, work)
    plans[:] = 0
    if not (drawing or can_go_out):
        _find_plans(root, begun, hands[:_QUICK_GUESSES], stock, tree, plans)
    for entry in range(len(legal)):
        after, action, out = clone(root), legal[entry] % ACTIONS, by_action[entry, -_SIZE:]
        # Where the hand stays in, a meld or a swap without a plan gains nothing.
        ends_plainly = drawing or can_go_out or DISCARD < action < GIVE_PAIR
        if not (_is_legal(state, action) and (ends_plainly or plans[action])):
            continue
        swaps = 0
        if plans[action]:
            swaps = _play_plan(after, tree, plans[action])
        elif action != DRAW_STOCK:
            restore(after, state)
            apply(after, action)
            swaps = _end_turn(after, work, stock)
        out[_GOES_OUT] = after["hand"][0] == 0
        out[_SWAPS : _SWAPS + min(swaps, 3)] = 1
        if action != DRAW_STOCK:
            _write_threat(root, after, hands, stock, out)
        if after["hand"][0] and not can_go_out:
            _write_kept(after, work, stock, out)
        for place in range(_SIZE):
            greatest[place] = max(greatest[place], out[place])


@kernel
def write_prospects(states: States, legal: Ints, by_row: Matrix, by_action: Matrix) -> None:
    """Fill the last columns of `by_action`, and those of `by_row` with their greatest values."""
    end = 0
    for row in range(len(states)):
        state, first = states[row], end
        while end < len(legal) and legal[end] < (row + 1) * ACTIONS:
            end += 1
        if state["to_move"] != NOBODY:
            _write_position(state, legal[first:end], by_action[first:end], by_row[row, -_SIZE:])
