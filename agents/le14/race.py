"""The race to go out, as a turn begins with every hand open: the inputs of the fitted value."""

import numpy as np

from quatorze.agents.le14.endings import top_discard
from quatorze.agents.le14.outs import (
    chance_of,
    outs_on_table,
    quick_outs,
    second_chance,
    solved_outs,
)
from quatorze.agents.le14.reading import is_plain
from quatorze.envs.core.layout import Field, Layout
from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.arrays import Bytes, Ints
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, clone, write_bits, write_nibbles
from quatorze.envs.le14.combinations import allowed, cards_in, singles, top_rank, total
from quatorze.envs.le14.hidden.resampling import WHOLE_PACK, table_heap
from quatorze.envs.le14.rules import less
from quatorze.envs.le14.state import PACKETS, PAIRS, State

SURE = 255  # a chance, as a byte
_MOST_COUNTED = 10

# `high` is a usual large value, by which fitting scales the field; it is no limit.
TABLE = Layout(
    Field("ranks", (13,), 2, "the cards on the table"),
    Field("pairs", (PAIRS,), 1, "the pairs that it offers"),
    Field("top", (13,), 1, "the top discard"),
    Field("laid", (2,), 5, "the combinations, and their cards beyond two each"),
)
SEAT = Layout(
    Field("hand", (13,), 2, "its cards"),
    Field("packets_left", (len(PACKETS),), 1, "a flag for the number"),
    Field("size", (_MOST_COUNTED,), 1, "a flag for each card"),
    Field("remainder", (14,), 1, "a flag for its sum modulo 14"),
    Field("outs", (14,), 1, "whether it lays out, then the draws that go out"),
    Field("chances", (5,), SURE // 3, "of an out: solved, one swap, none, any, all hands laid"),
    Field("second_chance", (), SURE // 3, "for a kept hand that waits: of the draw after a miss"),
    Field("gifts", (3,), SURE // 2, "of an out from the seat before: going out, any card, its top"),
    Field("top_goes_out", (), 1, "the top discard is an out"),
    Field("known", (), 4, "its cards that all have seen"),
)
HABITS = Layout(
    Field("sheds", (MAX_SEATS,), 1, "the seat has melded without going out"),
    Field("plain", (MAX_SEATS,), 1, "and has yet to swap"),
)
# The seats follow in the order of play, the mover first.
USUAL = np.concatenate([TABLE.high, *[SEAT.high] * MAX_SEATS, HABITS.high])
INPUTS = len(USUAL)

_PAIRS, _TOP, _LAID = map(TABLE.start, ("pairs", "top", "laid"))
_PACKETS, _SIZE, _REMAINDER, _OUTS = map(SEAT.start, ("packets_left", "size", "remainder", "outs"))
_CHANCES, _SECOND, _GIFTS = map(SEAT.start, ("chances", "second_chance", "gifts"))
_TOP_GOES_OUT, _KNOWN = map(SEAT.start, ("top_goes_out", "known"))
_SEATS, _SEAT = TABLE.size, SEAT.size
_SHEDS, _PLAIN = (INPUTS - HABITS.size + HABITS.start(name) for name in ("sheds", "plain"))
_RANKS, _ALL_PAIRS = bit(14) - 1, bit(PAIRS) - 1


@inline_kernel
def inputs_used(players: int, shedding: bool) -> int:
    """Those after them are 0 at such a table."""
    return INPUTS if shedding else _SEATS + _SEAT * players


@kernel
def undrawn(world: State) -> int:
    """The cards that the next draw may be, for all that anybody knows of the packets."""
    if not world["stock_size"]:
        return int(world["pile_heap"])
    cards = WHOLE_PACK - table_heap(world) - int(world["pile_heap"])
    for seat in range(world["players"]):
        cards = less(cards, world["hand"][seat])  # a guess may clash with an imagined draw
    return cards


@inline_kernel
def waits_with_kept_hand(world: State, seat: int) -> bool:
    return seat != world["to_move"] and world["discarded"][seat] != 0


@kernel
def survey_hand(world: State, glance: Ints, seat: int) -> int:
    """The slow part, which a search remembers: four sets of outs, then the second chance.

    `glance` is a solver prepared for this table.
    """
    hand, must_discard = world["hand"][seat], world["must_discard"] != 0
    if is_plain(world, seat):
        world = clone(world)
        world["max_swaps"] = 0
        ranks = outs_on_table(world, hand)
    else:
        ranks = solved_outs(glance, hand)
    second = 0
    if waits_with_kept_hand(world, seat):
        stock = undrawn(world)
        missing = max(1e-9, 1 - chance_of(ranks, stock))
        second = int(127 * min(1.0, second_chance(world, hand, ranks, stock) / missing))
    survey = second << 14 | quick_outs(hand, _ALL_PAIRS, _ALL_PAIRS, must_discard) & _RANKS
    survey = survey << 14 | quick_outs(hand, 0, 0, must_discard) & _RANKS
    return (survey << 14 | outs_on_table(world, hand) & _RANKS) << 14 | ranks & _RANKS


@inline_kernel
def write_gifts(out: Bytes, ranks: int, giver: int, draws: int, stock: int) -> None:
    """How likely the hand `giver`, which goes out with these draws, is to discard these ranks."""
    its_sum, giving, held = total(giver), 0, 0
    for rank in range(1, 14):
        giving |= (ranks >> (its_sum + rank) % 14 & 1) << rank
        held += (ranks >> rank & 1) * (giver >> 4 * (rank - 1) & 15)
    if not draws & 1:  # a lay-out discards nothing
        out[_GIFTS] = SURE * chance_of(giving & draws, stock) / max(1e-9, chance_of(draws, stock))
    out[_GIFTS + 1] = SURE * held // cards_in(giver)
    out[_GIFTS + 2] = SURE * (ranks >> top_rank(giver) & 1)


@kernel
def describe(world: State, surveys: Ints, out: Bytes) -> float:
    """Write the inputs, given each seat's survey. Returns the mover's chance of going out now."""
    players, mover = int(world["players"]), int(world["to_move"])
    table, top, stock = table_heap(world), top_discard(world), undrawn(world)
    may_swap = -int(world["max_swaps"] > 0)
    out[:] = 0
    write_nibbles(out, 0, table & may_swap)
    write_bits(out, _PAIRS, world["table_pairs"] & may_swap, PAIRS)
    write_bits(out, _TOP, bit(top) >> 1, 13)
    laid = total(table & may_swap) // 14
    out[_LAID], out[_LAID + 1] = laid, cards_in(table & may_swap) - 2 * laid
    for place in range(players):
        seat, before = (mover + place) % players, (mover + place + players - 1) % players
        hand, survey, own = world["hand"][seat], surveys[seat], out[_SEATS + _SEAT * place :]
        write_nibbles(own, 0, hand)
        own[_PACKETS + world["packets_left"][seat]] = 1
        write_bits(own, _SIZE, bit(min(_MOST_COUNTED, cards_in(hand))) - 1, _MOST_COUNTED)
        own[_REMAINDER + total(hand) % 14] = 1
        write_bits(own, _OUTS, survey, 14)
        for kind in range(4):
            own[_CHANCES + kind] = SURE * chance_of(survey >> 14 * kind, stock)
        if place:
            table += world["hand"][before]
            pairs, sums = allowed(table, 2) & _ALL_PAIRS, singles(table) & _ALL_PAIRS
            own[_CHANCES + 4] = SURE * chance_of(quick_outs(hand, pairs, sums, False), stock)
        own[_SECOND] = survey >> 56 << 1
        draws = surveys[before] & _RANKS
        if place == 1 and draws >> top & 1:
            draws = draws & 1 | bit(top)
        write_gifts(own, survey, world["hand"][before], draws, stock)
        own[_TOP_GOES_OUT], own[_KNOWN] = survey >> top & 1, cards_in(world["known"][seat])
        out[_SHEDS + place], out[_PLAIN + place] = world["sheds"][seat], is_plain(world, seat)
    return 1.0 if surveys[mover] >> top & 1 else chance_of(surveys[mover], stock)
