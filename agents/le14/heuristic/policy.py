"""The policy of Le 14's heuristic agents: go out if possible, or else keep the best hand."""

from quatorze.agents.le14.greedy import greedy
from quatorze.agents.le14.heuristic.belief import possible_stock, sample_next_hands
from quatorze.agents.le14.heuristic.endings import list_endings, value_of_outs
from quatorze.agents.le14.parameters import MAX_FINALISTS, MAX_GUESSES, MAX_POSITIONS, SLOT
from quatorze.agents.le14.queries import list_combinations, top_discard
from quatorze.agents.le14.solver.outs import (
    best_out_probability,
    draw_probability,
    outs_on_table,
    second_draw_probability,
    solved_outs,
    sure_outs,
)
from quatorze.agents.le14.solver.plans import (
    MELD_ALL,
    QUICK_WORDS,
    follow_plan,
    play_ending,
    position_key,
    prepare_quick,
    store_plan,
    swaps_left,
)
from quatorze.agents.le14.solver.positions import explore, goes_out, prepare, words_for
from quatorze.agents.search.top_k import UNIT, sort_top_k
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.heap import allocate, release
from quatorze.envs.jit.primitives import clone, scratch
from quatorze.envs.le14.combinations import ONE
from quatorze.envs.le14.hidden.redaction import redact
from quatorze.envs.le14.rules import apply
from quatorze.envs.le14.state import (
    COMBINATIONS,
    DRAW,
    DRAW_DISCARD,
    DRAW_STOCK,
    LAY_OUT,
    PICK,
    PLAY,
    State,
)
from quatorze.envs.runtime.policy import PolicyState

WORK_WORDS = words_for(MAX_POSITIONS)


@kernel
def best_ending(state: State, policy_state: PolicyState, work: Ints) -> int:
    """Shortlist endings by their one-swap outs, then choose by the outs that the solver finds."""
    finalists, seat = int(policy_state["parameters"][SLOT.finalists]), int(state["to_move"])
    scores, endings = scratch(MAX_FINALISTS)[:finalists], scratch(MAX_FINALISTS)[:finalists]
    hands = scratch(MAX_GUESSES)[: int(policy_state["parameters"][SLOT.guesses])]
    sample_next_hands(state, policy_state, hands)
    listed = list_endings(state, policy_state, work, hands, False, scores, endings)
    if listed > 1 and endings[0] & 15 != MELD_ALL:
        quick, stock = scratch(QUICK_WORDS), possible_stock(state, seat)
        later = policy_state["parameters"][SLOT.later]
        for place in range(listed):
            after = clone(state)
            play_ending(after, policy_state, work, endings[place])
            prepare_quick(quick, after)
            kept = after["hand"][seat]
            rough = value_of_outs(policy_state, outs_on_table(after, kept), stock)
            ranks = solved_outs(quick, kept)
            solved = value_of_outs(policy_state, ranks, stock)
            solved += later * second_draw_probability(after, kept, ranks, stock)
            scores[place] += int(UNIT * (solved - rough))
        sort_top_k(scores, endings, listed)
    return endings[0]


@kernel
def best_draw(state: State, policy_state: PolicyState, work: Ints) -> int:
    """Take the discard if it goes out, or if it beats the stock over this turn and the next."""
    top, hand = top_discard(state), state["hand"][state["to_move"]]
    later = policy_state["parameters"][SLOT.later]
    if top and goes_out(work, hand + ONE[top]):
        return DRAW_DISCARD
    if top and later:
        stock = possible_stock(state, state["to_move"])
        gain = later * best_out_probability(state, hand + ONE[top], stock)
        if gain <= draw_probability(sure_outs(work, hand), stock):
            return DRAW_STOCK
        ranks = solved_outs(work, hand)
        gain -= draw_probability(ranks, stock)
        if gain > 0 and gain > later * second_draw_probability(state, hand, ranks, stock):
            return DRAW_DISCARD
    return DRAW_STOCK


@kernel
def finish_swap(state: State, work: Ints) -> int:
    """Finish a swap that another policy began, if possible so that the hand can still go out."""
    pick, picks = 0, scratch(COMBINATIONS)
    for combination in picks[: list_combinations(state["legal"][2], state["legal"][3], picks)]:
        pick, after = PICK + combination, clone(state)
        apply(after, pick)
        prepare_quick(work, after)
        if after["phase"] == PLAY and goes_out(work, after["hand"][after["to_move"]]):
            break
    return pick


@inline_kernel
def solve_and_act(redacted: State, policy_state: PolicyState, work: Ints) -> int:
    if redacted["phase"] > PLAY:
        return finish_swap(redacted, work)
    budget = int(policy_state["parameters"][SLOT.positions])
    prepare(work, redacted, budget, swaps_left(redacted), False)
    if redacted["phase"] == DRAW:
        return best_draw(redacted, policy_state, work)
    # Ways out differ only in what they leave the next player, which matters only to `deny`.
    stop_when_out = not policy_state["parameters"][SLOT.deny]
    explore(work, redacted["hand"][redacted["to_move"]], stop_when_out)
    store_plan(redacted, policy_state, work, best_ending(redacted, policy_state, work))
    return follow_plan(redacted, policy_state)


@kernel
def heuristic(state: State, policy_state: PolicyState) -> int:
    if state["phase"] == LAY_OUT:
        return greedy(state, policy_state)
    redacted = clone(state)
    redact(redacted, state["to_move"])
    if redacted["phase"] != DRAW and policy_state["planned_for"] == position_key(redacted):
        return follow_plan(redacted, policy_state)
    work = allocate(WORK_WORDS)
    action = solve_and_act(redacted, policy_state, work)
    release(work)
    return action
