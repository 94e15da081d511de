"""Resampling the cards that a seat cannot see, consistently with all that it knows."""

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
    BOTH_BOUNDS,
    CONSTRAINTS_END,
    FREE,
    MISSING,
    SURE,
    bounds_met,
    find_constraints,
    fits,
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
    PACKS,
    SUIT,
    YOUNGER_BLANK,
    State,
)

# After the constraints, the cache holds a count and then every hand that fits, if they are few.
LISTED, _UNLISTED, _TOO_MANY = CONSTRAINTS_END, 0, -1
_TRIES = 400  # random hands tried before all are listed


@inline_kernel
def some_of(cards: int, number: int, key: int) -> int:
    """A uniform choice of `number` cards. A word gives six draws, with bias below 2**-36."""
    size, left, word = count(cards), cards, 0
    fewer = min(number, size - number)
    for done in range(fewer):
        word = word if done % 6 else mix(key, done)
        left ^= bit(nth_bit(left, below(word, size - done)))
        word = times(word, size - done)
    return cards ^ left if fewer == number else left


@kernel
def list_holdings(cache: Ints, suit: int, holdings: Ints, starts: Ints) -> int:
    """List the ways to hold this suit, ordered by their number of free cards.

    Those with n free cards run from starts[n] to starts[n + 1]. Each has its `bounds_met` in the
    bits above the cards. Returns the union of those bits.
    """
    free, listed, any_met = cache[FREE] & SUIT << 9 * suit, 0, 0
    for cards in range(HAND + 2):
        starts[cards], chosen = listed, free
        while cards <= count(free):
            if count(chosen) == cards:
                met = bounds_met(cache, (chosen | cache[SURE]) >> 9 * suit & SUIT)
                if met >= 0:
                    holdings[listed] = chosen | met << CARDS
                    listed, any_met = listed + 1, any_met | met << CARDS
            if not chosen:
                break
            chosen = (chosen - 1) & free
    return any_met


@kernel
def list_hands(state: State, cache: Ints) -> None:
    """Cache every hand that fits. Most are ruled out one suit at a time."""
    holdings, starts = scratch(4 * 512), scratch(4 * 16)
    later, needed, missing = scratch(5), BOTH_BOUNDS << CARDS, cache[MISSING]
    later[4] = 0
    for suit in range(3, -1, -1):
        any_met = list_holdings(cache, suit, holdings[512 * suit :], starts[16 * suit :])
        later[suit] = later[suit + 1] | any_met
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
                    hand = cache[SURE] | (three | spades) & PACK
                    if (three | spades) & needed == needed and fits(state, cache, hand):
                        cache[LISTED] += 1
                        if LISTED + cache[LISTED] == len(cache):
                            cache[LISTED] = _TOO_MANY
                            return
                        cache[LISTED + cache[LISTED]] = hand


@kernel
def draw_hand(state: State, cache: Ints, key: int) -> int:
    """A uniform choice among the hands that fit. A hand includes the cards already played."""
    tries = 0
    while cache[LISTED] <= _UNLISTED:
        hand = cache[SURE] | some_of(cache[FREE], cache[MISSING], mix(key, tries))
        if fits(state, cache, hand):
            return hand
        tries += 1
        if tries == _TRIES and cache[LISTED] == _UNLISTED:
            list_hands(state, cache)
    return cache[LISTED + 1 + below(mix(key, -1), cache[LISTED])]


@inline_kernel
def unseen_by(state: State, seat: int) -> int:
    """The cards that may be in the opponent's hand or discards, or unseen in the talon."""
    seen = state["hand"][seat] | state["discards"][seat] | state["played"][0] | state["played"][1]
    if state["elder"] == seat:
        seen |= state["glimpsed"] & ~state["glimpsed_taken"]
    return int(PACKS[state["suits"], state["ranks"]]) & ~int(seen)


@kernel
def denied_blank(state: State, seat: int) -> bool:
    """Whether the seat would have had to declare a blank by now, and has not."""
    if state["said"][seat, HAS_BLANK] or state["rubicon"]:
        return not state["said"][seat, HAS_BLANK]
    if state["manual"] or state["mini_exchange"]:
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
    """Give the opponent this hand, and draw his discards and the talon.

    Returns False if they contradict what is known about a blank.
    """
    other = 1 - seat
    number, rest = int(state["said"][other, EXCHANGED]), unseen_by(state, seat) & ~hand
    dealt = int(state["shown"][other])
    discards = dealt & ~hand if dealt else some_of(rest, number, mix(key, 0))
    if not dealt:
        keepable, kept = hand & ~int(state["glimpsed_taken"]), int(state["hand_size"]) - number
        if state["said"][other, HAS_BLANK]:
            keepable &= ~COURTS
            if discards & COURTS or count(keepable) < kept:
                return False
        needs_court = denied_blank(state, other)
        if needs_court and not (keepable | discards) & COURTS:
            return False
        tries = 0
        while not dealt or (needs_court and not dealt & COURTS):
            tries += 1
            dealt = discards | some_of(keepable, kept, mix(key, tries))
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
def resample(state: State, seat: int, key: int, cache: Ints) -> None:
    """Fill in the hidden cards of a redacted state.

    `cache[0]` must be 0 for a new position. Later calls for that position reuse the cache.
    """
    if not cache[0]:
        find_constraints(state, seat, unseen_by(state, seat), cache)
        cache[LISTED] = _UNLISTED
    known = clone(state)
    while True:
        key = mix(key, 0)
        hand = draw_hand(state, cache, mix(key, 1))
        if place_cards(state, seat, hand, mix(key, 2)) and resume(state, seat):
            state["key"] = mix(key, 3)
            return
        restore(state, known)
