"""Every way in which the cards of one deal can fall. Cards that are drawn together are a set."""

from itertools import combinations
from math import comb, factorial

import numpy as np

from quatorze.envs.core.enumeration import Enumeration
from quatorze.envs.core.state import repeat_record
from quatorze.envs.io.errors import InputError
from quatorze.envs.jit.arrays import Records
from quatorze.envs.jit.compiler import inline_kernel, kernel
from quatorze.envs.jit.primitives import count
from quatorze.envs.piquet.options import MAX_TALON, PiquetRules
from quatorze.envs.piquet.rules import deal, pack_size, start
from quatorze.envs.piquet.state import DISCARD, DONE, State
from quatorze.envs.piquet.text.notation import pack_of

_CHOOSE = np.array([[comb(n, k) for k in range(MAX_TALON + 1)] for n in range(MAX_TALON + 1)])
_WAYS_TO_DECLARE = 5  # about so many in a small hand, where sequences and sets are rare


def estimate(rules: PiquetRules) -> float:
    if rules.deals > 1 or rules.target or rules.partie:
        raise InputError("exact figures are for a single deal: leave out deals, target and partie")
    size = rules.size
    hand, most = size.hand_size, size.max_exchange

    def exchanges(talon: int, number: int) -> int:
        return comb(hand, number) * comb(talon, number)

    deals = comb(size.cards, hand) * comb(size.cards - hand, hand)
    both_exchanges = sum(
        exchanges(size.talon, first) * exchanges(size.talon - first, second)
        for first in range(1, most + 1)
        for second in range(1, most + 1)
    )
    # Any card may lead, and about half of a hand may follow.
    plays = factorial(hand) * factorial(hand + 1) / 2**hand
    declarations = _WAYS_TO_DECLARE if rules.declarations == "manual" else 1
    return deals * both_exchanges * plays * declarations


def openings(undealt: Records) -> Records:
    """One state for each pair of hands."""
    state = undealt[0]
    start(state)
    pack, size = pack_of(state), int(state["hand_size"])
    # The deal that was just made shows which places in the pack go to each hand.
    first, second = state["dealt"].tolist()
    owners = [(first >> card & 1, second >> card & 1) for card in state["pack"].tolist()]
    places = sorted(range(len(pack)), key=owners.__getitem__, reverse=True)
    packs = [
        [*one, *other, *(card for card in rest if card not in other)]
        for one in combinations(pack, size)
        for rest in [[card for card in pack if card not in one]]
        for other in combinations(rest, size)
    ]
    states = repeat_record(undealt, len(packs))
    states["pack"][:, places] = packs
    for each in states:
        deal(each)
    return states


@inline_kernel
def finishes(action: int) -> bool:
    return not DISCARD <= action < DONE


@inline_kernel
def outcomes(state: State, action: int) -> int:
    talon = pack_size(state) - int(state["top"])
    return int(_CHOOSE[talon, count(state["staged"])]) if action == DONE else 1


@kernel
def arrange(state: State, action: int, outcome: int) -> None:
    """Bring that subset of the talon to its top, by the combinatorial number system."""
    pack, drawn = state["pack"], count(state["staged"]) if action == DONE else 0
    top, place, last = int(state["top"]), int(state["top"]), pack_size(state) - 1
    for left in range(drawn - 1, -1, -1):
        while outcome >= _CHOOSE[last - place, left]:  # past the subsets that hold this card
            outcome -= _CHOOSE[last - place, left]
            place += 1
        pack[top], pack[place] = pack[place], pack[top]
        top, place = top + 1, place + 1


ENUMERATION = Enumeration(
    estimate=estimate,
    smaller="Use the rule variant=mini, with few suits and ranks and a small hand_size",
    seating=("elder",),
    openings=openings,
    finishes=finishes,
    outcomes=outcomes,
    arrange=arrange,
)
