"""`search` in Le 14: every position of this turn, then the solver on the draws and replies."""

from quatorze.agents.le14.endings import lasting_worth, list_endings, top_discard, worth_of_outs
from quatorze.agents.le14.heuristics import GLANCE, GLANCE_WORK, WORK, best_draw, heuristic
from quatorze.agents.le14.outs import chance_of, quick_outs, solved_outs
from quatorze.agents.le14.plans import adopt, end_turn_so, position_key, swaps_left
from quatorze.agents.le14.reading import guess_hand, guess_next_hands, likely_stock
from quatorze.agents.le14.solver import (
    END,
    HAND,
    NEW_HAND,
    ROOT,
    SWAPS,
    WORDS,
    explore,
    offers_at,
    prepare,
)
from quatorze.agents.le14.weights import (
    DENY,
    FINALISTS,
    GUESSES,
    LATER,
    MOST_FINALISTS,
    MOST_GUESSES,
    POSITIONS,
    TRIES,
    WORLDS,
)
from quatorze.agents.ranking import UNIT, reorder, without_repeats
from quatorze.envs.arrays import Ints
from quatorze.envs.base import NOBODY
from quatorze.envs.compiler import kernel
from quatorze.envs.le14.combinations import ONE
from quatorze.envs.le14.knowledge import forget
from quatorze.envs.le14.sampling import unseen_by
from quatorze.envs.le14.state import DRAW, PLAY, State
from quatorze.envs.policy import Mind, random_word
from quatorze.envs.primitives import clone, mix, scratch

_ENTRIES = 2 * MOST_FINALISTS


@kernel
def best_turn(state: State, glance: Ints, hand: int, stock: int) -> float:
    """The best chance for the next draw that swaps and a discard can leave."""
    explore(glance, hand, False)
    best, offers = 0.0, scratch(2)
    for node in range(ROOT, glance[END], WORDS):
        if glance[node + NEW_HAND]:
            offers_at(glance, node, offers)
            if not glance[SWAPS]:
                offers[:] = 0
            for rank in range(1, 14):
                if glance[node + HAND] >> 4 * (rank - 1) & 15:
                    kept = glance[node + HAND] - ONE[rank]
                    ranks = quick_outs(kept, offers[0], offers[1], state["must_discard"] != 0)
                    best = max(best, chance_of(ranks, stock))
    return best


@kernel
def worth_of_hand(after: State, mind: Mind, glance: Ints, hand: int, stock: int) -> float:
    """Each draw either goes out, or is played as well as it can be for the draw after."""
    ranks = solved_outs(glance, hand)
    worth = worth_of_outs(mind, ranks, stock) + lasting_worth(mind, hand, after["table_pairs"])
    for rank in range(1, 14):
        if not ranks >> rank & 1:
            chance = chance_of(1 << rank, stock) * best_turn(after, glance, hand + ONE[rank], stock)
            worth += mind["parameters"][LATER] * chance
    return worth


@kernel
def outlook(after: State, mind: Mind, seat: int, hands: Ints, heaps: Ints, key: int) -> float:
    """The worth to `seat` of a turn's end, less the next player's chance with these hands.

    `heaps` holds the unseen cards and the likely stock.
    """
    glance, top, stock = scratch(GLANCE_WORK), top_discard(after), heaps[1]
    prepare(glance, after, GLANCE, swaps_left(after), False)
    kept, total = after["hand"][seat], 0.0
    for guess in range(len(hands)):
        ranks = solved_outs(glance, hands[guess])
        total -= mind["parameters"][DENY] * (1.0 if ranks >> top & 1 else chance_of(ranks, stock))
        if not kept:
            packet = guess_hand(after, seat, heaps[0], mix(key, guess))
            total += worth_of_outs(mind, solved_outs(glance, packet), stock)
    if kept:
        return total / len(hands) + worth_of_hand(after, mind, glance, kept, stock)
    return total / len(hands) + lasting_worth(mind, 0, after["table_pairs"])


@kernel
def best_ending(state: State, mind: Mind, work: Ints) -> int:
    """A knock-out: each round tries all that are left on the same guesses, and drops half."""
    weights, seat, tries = mind["parameters"], int(state["to_move"]), int(mind["parameters"][TRIES])
    merits, endings = scratch(_ENTRIES), scratch(_ENTRIES)
    hands, heaps, left = scratch(MOST_GUESSES), scratch(2), 0
    heaps[0], heaps[1] = unseen_by(state, seat), likely_stock(state, seat)
    guesses = hands[: int(weights[GUESSES])]
    guess_next_hands(state, mind, tries, guesses)
    for every in (False, True):  # left to itself, the second list would be all of one hand
        places = slice(left, left + int(weights[FINALISTS]))
        left += list_endings(state, mind, work, guesses, every, merits[places], endings[places])
    left, worlds = without_repeats(endings, left), int(weights[WORLDS])
    merits[:] = 0
    while left > 1:
        for first in range(0, worlds, MOST_GUESSES):
            guesses, key = hands[: worlds - first], random_word(mind)
            guess_next_hands(state, mind, tries, guesses)
            for place in range(left):
                after = clone(state)
                end_turn_so(after, mind, work, endings[place])
                if after["to_move"] == NOBODY:
                    return endings[place]
                worth = outlook(after, mind, seat, guesses, heaps, key)
                merits[place] += int(UNIT * len(guesses) * worth)
        reorder(merits, endings, left)
        left, worlds = (left + 1) // 2, worlds * 3 // 2 + 1
    return endings[0]


@kernel
def search(state: State, mind: Mind) -> int:
    known, work = clone(state), scratch(WORK)
    forget(known, state["to_move"])
    prepare(work, known, int(mind["parameters"][POSITIONS]), swaps_left(known), True)
    if known["phase"] == DRAW:
        return best_draw(known, mind, work)
    if known["phase"] == PLAY and mind["planned_for"] != position_key(known):
        explore(work, known["hand"][known["to_move"]], False)
        adopt(known, mind, work, best_ending(known, mind, work))
    return heuristic(known, mind)
