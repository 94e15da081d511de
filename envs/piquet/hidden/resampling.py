"""Dealing afresh the cards that a seat cannot see, so that they fit all that it knows."""

from quatorze.envs.core.rng import shuffle
from quatorze.envs.jit.arrays import Ints
from quatorze.envs.jit.bits import nth_bit
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import (
    below,
    bit,
    clone,
    count,
    lowest,
    mix,
    restore,
    scratch,
    times,
)
from quatorze.envs.piquet.hidden.constraints import (
    CLUES,
    FREE,
    MISSING,
    SURE,
    WHOLE_REACH,
    fits,
    note_clues,
    reach_of,
)
from quatorze.envs.piquet.hidden.replay import resume
from quatorze.envs.piquet.rules import GLIMPSE_END, pack_size
from quatorze.envs.piquet.state import (
    CARDS,
    COURTS,
    EXCHANGED,
    HAND,
    HAS_BLANK,
    PACK,
    SIXES,
    SUIT,
    YOUNGER_BLANK,
    State,
)

# After the clues, the notes hold every hand that fits, if they are few and have been listed.
LISTED, _UNLISTED, _TOO_MANY = CLUES, 0, -1
_TRIES = 400  # random hands tried before all are listed


@inline_kernel
def some_of(cards: int, number: int, key: int) -> int:
    """So many of these cards, evenly. A word serves six draws, with a bias below 2**-36."""
    size, left, word = count(cards), cards, 0
    fewer = min(number, size - number)
    for done in range(fewer):
        word = word if done % 6 else mix(key, done)
        left ^= bit(nth_bit(left, below(word, size - done)))
        word = times(word, size - done)
    return cards ^ left if fewer == number else left


@kernel
def list_holdings(notes: Ints, suit: int, holdings: Ints, starts: Ints) -> int:
    """The ways to hold this suit, by the number of free cards in them, each with its `reach` in
    the top bits. Those of n cards are from starts[n] to starts[n + 1]. Returns all they reach."""
    free, listed, reached = notes[FREE] & SUIT << 9 * suit, 0, 0
    for cards in range(HAND + 2):
        starts[cards], chosen = listed, free
        while cards <= count(free):
            if count(chosen) == cards:
                reach = reach_of(notes, (chosen | notes[SURE]) >> 9 * suit & SUIT)
                if reach >= 0:
                    holdings[listed] = chosen | reach << CARDS
                    listed, reached = listed + 1, reached | reach << CARDS
            if not chosen:
                break
            chosen = (chosen - 1) & free
    return reached


@kernel
def list_hands(state: State, notes: Ints) -> None:
    """Note every hand that fits. Most are ruled out a suit at a time."""
    holdings, starts = scratch(4 * 512), scratch(4 * 16)
    later, needed, missing = scratch(5), WHOLE_REACH << CARDS, notes[MISSING]
    later[4] = 0
    for suit in range(3, -1, -1):
        reached = list_holdings(notes, suit, holdings[512 * suit :], starts[16 * suit :])
        later[suit] = later[suit + 1] | reached
    for clubs in holdings[: starts[missing + 1]]:
        for diamonds in holdings[512 : 512 + starts[16 + HAND + 1]]:
            two = clubs | diamonds
            if count(two & PACK) > missing or (two | later[2]) & needed != needed:
                continue
            for hearts in holdings[1024 : 1024 + starts[32 + missing - count(two & PACK) + 1]]:
                three = two | hearts
                if (three | later[3]) & needed != needed:
                    continue
                rest = 48 + missing - count(three & PACK)
                for spades in holdings[1536 + starts[rest] : 1536 + starts[rest + 1]]:
                    hand = notes[SURE] | (three | spades) & PACK
                    if (three | spades) & needed == needed and fits(state, notes, hand):
                        notes[LISTED] += 1
                        if LISTED + notes[LISTED] == len(notes):
                            notes[LISTED] = _TOO_MANY
                            return
                        notes[LISTED + notes[LISTED]] = hand


@kernel
def draw_hand(state: State, notes: Ints, key: int) -> int:
    """Twelve cards that fit the clues, evenly, with those already played."""
    tries = 0
    while notes[LISTED] <= _UNLISTED:
        hand = notes[SURE] | some_of(notes[FREE], notes[MISSING], mix(key, tries))
        if fits(state, notes, hand):
            return hand
        tries += 1
        if tries == _TRIES and notes[LISTED] == _UNLISTED:
            list_hands(state, notes)
    return notes[LISTED + 1 + below(mix(key, -1), notes[LISTED])]


@inline_kernel
def unseen_by(state: State, seat: int) -> int:
    """The cards that may be in the other's hand or discards, or in the talon unseen."""
    seen = state["hand"][seat] | state["discards"][seat] | state["played"][0] | state["played"][1]
    if state["elder"] == seat:
        seen |= state["glimpsed"] & ~state["glimpsed_taken"]
    return PACK & ~int(seen) & ~(SIXES if state["rubicon"] else 0)


@kernel
def denied_blank(state: State, seat: int) -> bool:
    """The seat would by now have had to declare a blank, and has not."""
    if state["said"][seat, HAS_BLANK] or state["rubicon"]:
        return not state["said"][seat, HAS_BLANK]
    if state["manual"]:
        return False
    if seat == state["elder"]:
        return state["said"][seat, EXCHANGED] > 0
    return state["promised"] > 0 and state["step"] > YOUNGER_BLANK


@kernel
def lay_in_pack(state: State, cards: int, first: int, key: int) -> None:
    end = first
    while cards:
        state["pack"][end] = lowest(cards)
        cards &= cards - 1
        end += 1
    shuffle(state["pack"][:], first, end, key)


@kernel
def place_cards(state: State, seat: int, hand: int, key: int) -> bool:
    """Give the other this hand, with discards and a talon; false if a blank rules those out."""
    other = 1 - seat
    number, rest = int(state["said"][other, EXCHANGED]), unseen_by(state, seat) & ~hand
    dealt = int(state["shown"][other])
    discards = dealt & ~hand if dealt else some_of(rest, number, mix(key, 0))
    if not dealt:
        keepable = hand & ~int(state["glimpsed_taken"])
        if state["said"][other, HAS_BLANK]:
            keepable &= ~COURTS
            if discards & COURTS or count(keepable) < HAND - number:
                return False
        needs_court = denied_blank(state, other)
        if needs_court and not (keepable | discards) & COURTS:
            return False
        tries = 0
        while not dealt or (needs_court and not dealt & COURTS):
            tries += 1
            dealt = discards | some_of(keepable, HAND - number, mix(key, tries))
    state["hand"][other] = hand & ~state["played"][other]
    state["discards"][other], state["dealt"][other] = discards, dealt
    talon = rest & ~discards
    lay_in_pack(state, talon, pack_size(state) - count(talon), mix(key, -1))
    if state["rubicon"] and other == state["elder"] and number:
        taken = (state["hand"][seat] | state["played"][seat]) & ~state["dealt"][seat]
        lay_in_pack(state, taken, 2 * HAND + number, mix(key, -2))
        for place in range(2 * HAND + number, GLIMPSE_END):
            state["glimpsed"] |= bit(state["pack"][place])
        state["glimpsed_taken"] = state["glimpsed"] & taken
    return True


@kernel
def resample(state: State, seat: int, key: int, notes: Ints) -> None:
    """Make a state that has been through `redact` whole again.

    `notes[0]` is 0 at first. Draws for one position share the notes, which saves work.
    """
    if not notes[0]:
        note_clues(state, seat, unseen_by(state, seat), notes)
        notes[LISTED] = _UNLISTED
    known = clone(state)
    while True:
        key = mix(key, 0)
        hand = draw_hand(state, notes, mix(key, 1))
        if place_cards(state, seat, hand, mix(key, 2)) and resume(state, seat):
            state["key"] = mix(key, 3)
            return
        restore(state, known)
