"""Stacked packs and records for tests, built from named hands.

Piquet cards may be named by the suit: "AKQS 7H" is AS KS QS 7H.
"""

from collections import Counter

from tests.reference import le14, piquet


def cards(text):
    return [rank + word[-1] for word in text.split() for rank in word[:-1]]


def piquet_deal(elder, younger, talon="", variant="classic"):
    """The `deal` line for two whole hands and the top of the talon; the rest lies in pack order."""
    elder, younger, talon = cards(elder), cards(younger), cards(talon)
    assert len(elder) == len(younger) == 12, "a hand has 12 cards"
    order = [card for at in range(0, 12, 2) for card in elder[at : at + 2] + younger[at : at + 2]]
    order += talon
    order += [card for card in piquet.pack(variant) if card not in order]
    assert sorted(order) == sorted(piquet.pack(variant)), "a card is named twice, or is unknown"
    return "deal " + " ".join(order)


def holding(elder, younger, variant="classic"):
    """A deal and two one-card exchanges, after which the players hold the named hands."""
    hands = [sorted(cards(hand), key=piquet.height) for hand in (elder, younger)]
    spare = [card for card in piquet.pack(variant) if card not in hands[0] + hands[1]]
    # Dealing a court card in place of the lowest keeps the dealt hand from being a blank.
    spare.sort(key=lambda card: card[0] not in "JQK")
    dealt = [" ".join([spare[seat], *hand[1:]]) for seat, hand in enumerate(hands)]
    deal = piquet_deal(*dealt, f"{hands[0][0]} {hands[1][0]}", variant)
    return [deal, f"exchange {spare[0]}", f"exchange {spare[1]}"]


def plays(text):
    return [f"play {card}" for card in cards(text)]


def tricks(leads, replies):
    """The moves of a run of tricks that one player leads."""
    return [move for trick in zip(plays(leads), plays(replies), strict=True) for move in trick]


def interchanged(moves, these, those):
    """The same Piquet moves with each of `these` cards in the place of one of `those`, and back."""
    other = dict(zip(cards(these) + cards(those), cards(those) + cards(these), strict=True))
    return [" ".join(other.get(word, word) for word in move.split()) for move in moves]


def le14_deal(*seats, discard="", stock=""):
    """The `deal` line for each seat's packets ("K Q J 9 8 / 7 7"), the first discard and the stock.

    Whatever is not named is filled from the highest cards left, which seldom combine.
    """
    places = []
    for seat in seats:
        packets = seat.split("/")
        places += zip(packets + [""] * (4 - len(packets)), le14.PACKETS, strict=True)
    places += [(discard, 1), (stock, 103 - 14 * len(seats))]
    named = [card for text, _ in places for card in text.split()]
    spare = list(le14.without(le14.PACK, named))
    order = []
    for text, size in places:
        order += text.split() + [spare.pop(0) for _ in range(size - len(text.split()))]
    assert Counter(order) == Counter(le14.PACK), "a packet is overfull"
    return "deal " + " ".join(order)


def record(game, *moves, **rules):
    """A record of the moves, each given as a list or as text with `;` between moves."""
    lists = [part.split(";") if isinstance(part, str) else part for part in moves]
    lines = [move.strip() for part in lists for move in part if move.strip()]
    return {"game": game, "rules": rules, "moves": lines}
