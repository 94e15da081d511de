"""Le 14 as arrays: version 0 of the observation, the mask and the hidden cards.

Seats are counted from the observer in the order of play; those not in the game read as zeros.
"""

from quatorze.envs.core.layout import Field, Layout
from quatorze.envs.core.state import MAX_SEATS
from quatorze.envs.jit.arrays import Bytes, Mask
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import bit, write_bits, write_bytes, write_nibbles
from quatorze.envs.le14.combinations import HEAP, ONE, PAIR_HEAP
from quatorze.envs.le14.options import MAX_SWAPS
from quatorze.envs.le14.rules import next_packet
from quatorze.envs.le14.state import (
    ACTIONS,
    CARDS,
    COMBINATIONS,
    COPIES,
    DEALT,
    PHASES,
    PLAY,
    TRADING_TO,
    State,
)

_SHOWN_DISCARDS, _SHOWN_STOCK = 3, 4
_LOOSE = CARDS - 2 * DEALT

OBSERVATION = Layout(
    Field("hand", (13,), COPIES, "my cards, ace to king"),
    Field("known", (MAX_SEATS, 13), COPIES, "cards seen taken and surely still held, by seat"),
    Field("pile", (13,), COPIES, "all the cards in the discard pile"),
    Field("top_discards", (_SHOWN_DISCARDS, 13), 1, "the top of the pile, top card first"),
    Field("restocked", (13,), COPIES, "the last reshuffle's cards, less those I drew since"),
    Field("pair", (13,), 2, "the pair of the swap that I am building"),
    Field("source", (13,), COPIES, "the combination that my trade takes its pair from"),
    Field("table", (COMBINATIONS,), COPIES, "how many of each combination are on the table"),
    Field("phase", (len(PHASES),), 1, f"what I am to do: {', '.join(PHASES)}"),
    Field("hand_sizes", (MAX_SEATS,), CARDS, "cards in each hand"),
    Field("packets_left", (MAX_SEATS,), 3, "packets that each seat has yet to pick up"),
    Field("players", (), MAX_SEATS, "the number of players"),
    Field("stock_size", (), _LOOSE, "cards in the stock"),
    Field("pile_size", (), _LOOSE, "cards in the discard pile"),
    Field("swaps_left", (), MAX_SWAPS, "swaps that the turn under way still allows"),
    Field("turns_left", (), 255, "turns until the game is cut short; 255 for more"),
)
HIDDEN = Layout(
    Field("other_hands", (MAX_SEATS - 1, 13), COPIES, "the other seats' cards"),
    Field("packets", (MAX_SEATS, 3, 13), 4, "each seat's packets, the next one first"),
    Field("top_of_stock", (_SHOWN_STOCK, 13), 1, "the next cards of the stock"),
    Field("stock", (13,), COPIES, "all the cards in the stock"),
)

_KNOWN, _PILE, _TOP = map(OBSERVATION.start, ("known", "pile", "top_discards"))
_RESTOCKED, _PAIR, _SOURCE = map(OBSERVATION.start, ("restocked", "pair", "source"))
_TABLE, _PHASE, _SIZES = map(OBSERVATION.start, ("table", "phase", "hand_sizes"))
_PACKETS_LEFT, _PLAYERS = map(OBSERVATION.start, ("packets_left", "players"))
_PACKETS, _NEXT_CARDS, _STOCK = map(HIDDEN.start, ("packets", "top_of_stock", "stock"))
_LAST_ACTIONS = ACTIONS - 6 * 64


@inline_kernel
def seat_after(state: State, seat: int, places: int) -> int:
    """The seat so many places on; past the last player, a seat that is not in the game."""
    players = int(state["players"])
    onward = seat + places
    return (places if places >= players else onward if onward < players else onward - players) & 3


@inline_kernel
def observe(state: State, seat: int, out: Bytes) -> None:
    # Each heap spills three zeros into the next field, so the fields are written in order.
    write_nibbles(out, 0, state["hand"][seat])
    for place in range(MAX_SEATS):
        other = seat_after(state, seat, place)
        write_nibbles(out, _KNOWN + 13 * place, state["known"][other])
        out[_SIZES + place] = state["size"][other]
        out[_PACKETS_LEFT + place] = state["packets_left"][other]
    write_nibbles(out, _PILE, state["pile_heap"])
    for depth in range(_SHOWN_DISCARDS):
        place = int(state["pile_size"]) - 1 - depth
        write_nibbles(out, _TOP + 13 * depth, ONE[state["pile"][place]] if place >= 0 else 0)
    write_nibbles(out, _RESTOCKED, state["restocked"][seat])
    phase = int(state["phase"]) if state["to_move"] == seat else -1
    write_nibbles(out, _PAIR, PAIR_HEAP[state["pair"]] if phase > PLAY else 0)
    write_nibbles(out, _SOURCE, HEAP[state["source"]] if phase == TRADING_TO else 0)
    write_bytes(out, _TABLE, state["table"], COMBINATIONS)
    write_bits(out, _PHASE, bit(phase) if phase >= 0 else 0, 7)
    out[_PLAYERS] = state["players"]
    out[_PLAYERS + 1] = state["stock_size"]
    out[_PLAYERS + 2] = state["pile_size"]
    out[_PLAYERS + 3] = state["max_swaps"] - state["swaps"]
    out[_PLAYERS + 4] = min(255, int(state["max_turns"]) - int(state["turns"]))


@inline_kernel
def write_mask(state: State, out: Mask) -> None:
    for word in range(6):
        write_bits(out, 64 * word, state["legal"][word], 64)
    write_bits(out, 6 * 64, state["legal"][6], _LAST_ACTIONS)


@kernel
def reveal(state: State, seat: int, out: Bytes) -> None:
    """Encode the cards that the seat cannot see."""
    for place in range(1, MAX_SEATS):
        write_nibbles(out, 13 * (place - 1), state["hand"][seat_after(state, seat, place)])
    for place in range(MAX_SEATS):
        other = seat_after(state, seat, place)
        for packet in range(3):
            left = int(state["packets_left"][other]) - packet
            heap = next_packet(state, other, left) if left > 0 else 0
            write_nibbles(out, _PACKETS + 13 * (3 * place + packet), heap)
    out[_NEXT_CARDS : _STOCK + 13] = 0
    for depth in range(state["stock_size"]):
        rank = int(state["pack"][CARDS - state["stock_size"] + depth])
        out[_STOCK + rank - 1] += 1
        if depth < _SHOWN_STOCK:
            out[_NEXT_CARDS + 13 * depth + rank - 1] = 1
