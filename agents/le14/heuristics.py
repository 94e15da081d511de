"""Le 14 by rule of thumb: go out if the turn solver can; else keep the hand that is worth most."""

from quatorze.agents.le14.endings import list_endings, top_discard, worth_of_outs
from quatorze.agents.le14.greedy import greedy
from quatorze.agents.le14.outs import (
    best_chance,
    chance_of,
    outs_on_table,
    second_chance,
    solved_outs,
)
from quatorze.agents.le14.plans import (
    MELD_ALL,
    adopt,
    end_turn_so,
    follow_plan,
    position_key,
    swaps_left,
)
from quatorze.agents.le14.reading import guess_next_hands, likely_stock
from quatorze.agents.le14.solver import explore, goes_out, prepare, words_for
from quatorze.agents.le14.weights import (
    DENY,
    FINALISTS,
    GUESSES,
    LATER,
    MOST_FINALISTS,
    MOST_GUESSES,
    MOST_POSITIONS,
    POSITIONS,
)
from quatorze.agents.search.top_k import UNIT, reorder
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import kernel
from quatorze.envs.jit.primitives import clone, lowest, scratch, without_lowest
from quatorze.envs.le14.combinations import ONE
from quatorze.envs.le14.hidden.redaction import redact
from quatorze.envs.le14.rules import apply
from quatorze.envs.le14.state import DRAW, DRAW_DISCARD, DRAW_STOCK, LAY_OUT, PICK, PLAY, State
from quatorze.envs.runtime.policy import PolicyState

GLANCE = 48  # positions that the solver visits for a turn that is only imagined
WORK, GLANCE_WORK = words_for(MOST_POSITIONS), words_for(GLANCE)


@kernel
def best_ending(state: State, policy_state: PolicyState, work: Ints) -> int:
    """The quick count of outs picks the finalists, and the solver's count decides among them."""
    finalists, seat = int(policy_state["parameters"][FINALISTS]), int(state["to_move"])
    merits, endings = scratch(MOST_FINALISTS)[:finalists], scratch(MOST_FINALISTS)[:finalists]
    hands = scratch(MOST_GUESSES)[: int(policy_state["parameters"][GUESSES])]
    guess_next_hands(state, policy_state, hands)
    listed = list_endings(state, policy_state, work, hands, False, merits, endings)
    if listed > 1 and endings[0] & 15 != MELD_ALL:
        glance, stock = scratch(GLANCE_WORK), likely_stock(state, seat)
        for place in range(listed):
            after = clone(state)
            end_turn_so(after, policy_state, work, endings[place])
            prepare(glance, after, GLANCE, swaps_left(after), False)
            kept = after["hand"][seat]
            quick = outs_on_table(after, kept)
            ranks = solved_outs(glance, kept)
            solved = worth_of_outs(policy_state, ranks, stock)
            solved += policy_state["parameters"][LATER] * second_chance(after, kept, ranks, stock)
            merits[place] += int(UNIT * (solved - worth_of_outs(policy_state, quick, stock)))
        reorder(merits, endings, listed)
    return endings[0]


@kernel
def best_draw(state: State, policy_state: PolicyState, work: Ints) -> int:
    """The discard if it goes out, or if it does more for the next turn than the stock for both."""
    top, hand, later = (
        top_discard(state),
        state["hand"][state["to_move"]],
        policy_state["parameters"][LATER],
    )
    if top and goes_out(work, hand + ONE[top]):
        return DRAW_DISCARD
    if top and later:
        stock, ranks = likely_stock(state, state["to_move"]), solved_outs(work, hand)
        gain = later * best_chance(state, hand + ONE[top], stock) - chance_of(ranks, stock)
        if gain > 0 and gain > later * second_chance(state, hand, ranks, stock):
            return DRAW_DISCARD
    return DRAW_STOCK


@kernel
def finish_swap(state: State, work: Ints) -> int:
    """A pick for a swap that somebody else began: if it can, one that still goes out."""
    pick = 0
    for word in range(2):
        picks = state["legal"][2 + word]
        while picks:
            pick, picks = PICK + 64 * word + lowest(picks), without_lowest(picks)
            after = clone(state)
            apply(after, pick)
            prepare(work, after, GLANCE, swaps_left(after), False)
            if after["phase"] == PLAY and goes_out(work, after["hand"][after["to_move"]]):
                return pick
    return pick


@kernel
def heuristic(state: State, policy_state: PolicyState) -> int:
    if state["phase"] == LAY_OUT:
        return greedy(state, policy_state)
    known = clone(state)
    redact(known, state["to_move"])
    if known["phase"] == DRAW or policy_state["planned_for"] != position_key(known):
        work = scratch(WORK)
        if known["phase"] > PLAY:
            return finish_swap(known, work)
        prepare(work, known, int(policy_state["parameters"][POSITIONS]), swaps_left(known), False)
        if known["phase"] == DRAW:
            return best_draw(known, policy_state, work)
        explore(work, known["hand"][known["to_move"]], not policy_state["parameters"][DENY])
        adopt(known, policy_state, work, best_ending(known, policy_state, work))
    return follow_plan(known, policy_state)
