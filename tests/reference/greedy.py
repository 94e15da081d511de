"""The two fixed `greedy` baselines, played on the reference games."""

from functools import cache

from tests.reference import le14, piquet


def greedy_move(game):
    return _piquet_move(game) if isinstance(game, piquet.Piquet) else _le14_move(game)


def _piquet_move(game):
    legal = game.legal_moves()
    for declaration in ("blank 8", "declare"):
        if declaration in legal:
            return declaration

    # min, max and sorted keep the first of equals, so this order settles every tie.
    hand = piquet.in_order(game.hands[game.to_move])
    counts = {len(move.split()) - 1 for move in legal if move.startswith("exchange")}
    if counts:
        return "exchange " + " ".join(piquet.in_order(_discards(hand, min(counts), max(counts))))

    if game.lead is None:
        longest = max(map(len, piquet.suits(hand)))
        cards = [card for suit in piquet.suits(hand) if len(suit) == longest for card in suit]
        return f"play {max(cards, key=piquet.height)}"
    cards = [card for card in hand if f"play {card}" in legal]
    winning = [card for card in cards if piquet.beats(card, game.lead)]
    return f"play {min(winning or cards, key=piquet.height)}"


def _discards(hand, least, most):
    kept_suit = max(piquet.suits(hand), key=piquet.value)
    rising = sorted(hand, key=piquet.height)
    weak = [card for card in rising if not piquet.is_high(card) and card not in kept_suit]
    others = [card for card in rising if card not in weak]
    return weak[:most] if len(weak) >= least else (weak + others)[:least]


@cache
def _fewest_left(cards, must_keep_one):
    """The fewest cards that melds alone can leave of a group."""
    rests = [le14.without(cards, meld) for meld in le14.melds(cards)]
    allowed = [rest for rest in rests if rest or not must_keep_one]
    return min((_fewest_left(rest, must_keep_one) for rest in allowed), default=len(cards))


def _le14_move(game):
    hand = le14.group(game.hand)
    legal = game.legal_moves()
    if "draw stock" in legal:
        # One card left over is as good as none: it is the discard.
        goes_out = "draw discard" in legal and (
            _fewest_left(le14.group([*hand, game.pile[-1]]), game.must_discard) <= 1
        )
        return "draw discard" if goes_out else "draw stock"

    must_keep_one = game.must_discard and game.phase == "drawn"
    best = [
        meld
        for meld in le14.melds(hand)
        if f"meld {le14.spell(meld)}" in legal
        and _fewest_left(le14.without(hand, meld), must_keep_one)
        == _fewest_left(hand, must_keep_one)
    ]
    if best:
        return "meld " + le14.spell(max(best, key=lambda meld: [*map(le14.value, meld)]))
    return f"discard {hand[0]}"
