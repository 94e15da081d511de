"""`search` in Le 14: every position of this turn, then the solver on the draws and replies."""

from quatorze.agents.le14.endings import (
    guess_hand,
    lasting_worth,
    likely_stock,
    list_endings,
    next_seat,
    top_discard,
    worth_of_outs,
)
from quatorze.agents.le14.heuristics import (
    GLANCE,
    GLANCE_WORK,
    WORK,
    best_draw,
    heuristic,
    worth_of_hand,
)
from quatorze.agents.le14.outs import chance_of, solved_outs
from quatorze.agents.le14.plans import adopt, end_turn_so, position_key, swaps_left
from quatorze.agents.le14.solver import explore, prepare
from quatorze.agents.le14.weights import DENY, FINALISTS, MOST_FINALISTS, POSITIONS, WORLDS
from quatorze.agents.ranking import UNIT, reorder
from quatorze.envs.arrays import Ints
from quatorze.envs.base import NOBODY
from quatorze.envs.compiler import kernel
from quatorze.envs.le14.combinations import cards_in
from quatorze.envs.le14.knowledge import forget
from quatorze.envs.le14.sampling import unseen_by
from quatorze.envs.le14.state import DRAW, PLAY, State
from quatorze.envs.policy import Mind, random_word
from quatorze.envs.primitives import clone, mix, scratch


@kernel
def outlook(after: State, mind: Mind, seat: int, heaps: Ints, key: int, worlds: int) -> float:
    """The worth to `seat` of a turn's end: his outs less the next player's, over guesses at the
    hands that he cannot see. `heaps` holds the unseen cards and the likely stock."""
    glance, rival, top = scratch(GLANCE_WORK), next_seat(after, seat), top_discard(after)
    prepare(glance, after, GLANCE, swaps_left(after), False)
    worth = lasting_worth(mind, after["hand"][seat], after["table_pairs"])
    for holder in (seat, rival):
        guesses = 1 if cards_in(after["hand"][holder]) == after["size"][holder] else worlds
        for guess in range(guesses):
            hand = guess_hand(after, holder, heaps[0], mix(mix(key, holder), guess))
            ranks = solved_outs(glance, hand)
            if holder == seat and cards_in(after["hand"][seat]):
                worth += worth_of_hand(after, mind, hand, ranks, heaps[1])
            elif holder == seat:
                worth += worth_of_outs(mind, ranks, heaps[1]) / guesses
            else:
                threat = 1.0 if ranks >> top & 1 else chance_of(ranks, heaps[1])
                worth -= mind["parameters"][DENY] * threat / guesses
    return worth


@kernel
def best_ending(state: State, mind: Mind, work: Ints) -> int:
    """A knock-out: each round tries all that are left on the same guesses, and drops half."""
    weights, seat = mind["parameters"], int(state["to_move"])
    merits, endings = scratch(MOST_FINALISTS), scratch(MOST_FINALISTS)
    left = list_endings(state, mind, work, merits[: int(weights[FINALISTS])], endings)
    heaps, worlds = scratch(2), int(weights[WORLDS])
    heaps[0], heaps[1] = unseen_by(state, seat), likely_stock(state, seat)
    merits[:] = 0
    while left > 1:
        key = random_word(mind)
        for place in range(left):
            after = clone(state)
            end_turn_so(after, mind, work, endings[place])
            if after["to_move"] == NOBODY:
                return endings[place]
            merits[place] += int(UNIT * worlds * outlook(after, mind, seat, heaps, key, worlds))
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
