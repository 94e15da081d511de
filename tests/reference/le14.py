"""Le 14. A card is its rank's letter, and a group of cards is a tuple, high to low."""

from collections import Counter
from functools import cache
from itertools import combinations, permutations

RANKS = "A23456789TJQK"
PACK = list(RANKS) * 8
PACKETS = (5, 4, 3, 2)


def value(card):
    return RANKS.index(card) + 1


@cache
def total(cards):
    return sum(map(value, cards))


def group(cards):
    return tuple(sorted(cards, key=value, reverse=True))


def spell(cards):
    return " ".join(cards)


def without(cards, taken):
    rest = list(cards)
    for card in taken:
        rest.remove(card)
    return group(rest)


@cache
def pairs(cards):
    return frozenset(combinations(cards, 2))


def melds(cards, wanted=14):
    """Every distinct group among the cards that adds up to `wanted`."""
    if wanted == 0:
        return [()]
    cards = group(cards)
    return [
        (card, *rest)
        for card in dict.fromkeys(cards)
        if value(card) <= wanted
        for rest in melds(cards[cards.index(card) + 1 :], wanted - value(card))
    ]


@cache
def splits(cards):
    """Whether a group can be laid as combinations with nothing left over."""
    if not cards:
        return True
    return total(cards) % 14 == 0 and any(splits(without(cards, meld)) for meld in melds(cards))


class Le14:
    """One game. `stock` is top first, and `pile` has its top card last."""

    def __init__(self, num_players=2, first=0, must_discard=False, max_swaps=16, max_turns=1000):
        self.num_players = num_players
        self.first = first
        self.must_discard = must_discard
        self.max_swaps = max_swaps
        self.max_turns = max_turns

        self.hands, self.packets, self.table, self.pile, self.stock = [], [], [], [], []
        self.to_move = self.winner = None
        self.over = self.truncated = False
        self.phase = "deal"  # then "lay out", "draw", "shuffled" or "drawn"
        self.turns = self.swaps = 0
        self._legal = {}

    @property
    def hand(self):
        return self.hands[self.to_move]

    @property
    def scores(self):
        return [
            len(hand) + sum(map(len, packets))
            for hand, packets in zip(self.hands, self.packets, strict=True)
        ]

    def margin(self, seat):
        """How many cards fewer than the others' average the seat has left."""
        own = self.scores[seat]
        return (sum(self.scores) - own) / (self.num_players - 1) - own

    def cards(self):
        packets = [packet for own in self.packets for packet in own]
        places = [*self.hands, *packets, *self.table, self.pile, self.stock]
        return [card for place in places for card in place]

    def legal_moves(self):
        return set(self._legal)

    def play(self, text):
        word, *cards = text.split()
        if word == "deal" and self.phase == "deal" and Counter(cards) == Counter(PACK):
            self._deal(cards)
        elif word == "shuffle" and self._may_shuffle(cards):
            self.stock, self.pile, self.phase = cards, self.pile[-1:], "shuffled"
        elif move := self._legal.get(text):
            action, *arguments = move
            action(*arguments)
        else:
            raise ValueError(f"illegal move: {text}")
        self._legal = self._moves()

    def _may_shuffle(self, cards):
        due = not self.over and self.phase == "draw" and not self.stock
        return due and Counter(cards) == Counter(self.pile[:-1])

    def _moves(self):
        """Each legal move's text, with the method and the arguments that carry it out."""
        if self.to_move is None:
            return {}
        if self.phase == "lay out":
            return self._melds(splits)
        if self.phase != "drawn":
            moves = {"draw stock": (self._draw_stock,)}
            if self.pile and self.phase == "draw":
                moves["draw discard"] = (self._draw_discard,)
            return moves
        moves = self._melds(lambda rest: rest or not self.must_discard)
        if self.swaps < self.max_swaps:
            moves |= self._swaps() | self._trades()
        return moves | {f"discard {card}": (self._discard, card) for card in self.hand}

    def _melds(self, may_leave):
        return {
            f"meld {spell(meld)}": (self._meld, meld)
            for meld in melds(self.hand)
            if may_leave(without(self.hand, meld))
        }

    def _swaps(self):
        hand, moves = group(self.hand), {}
        for laid in set(self.table):
            offers = [((card,), pair) for card in set(hand) for pair in pairs(laid)]
            offers += [(pair, (card,)) for pair in pairs(hand) for card in set(laid)]
            for give, take in offers:
                if total(give) == total(take):
                    text = f"swap {spell(give)} for {spell(take)} in {spell(laid)}"
                    moves[text] = (self._swap, laid, give, take)
        return moves

    def _trades(self):
        moves = {}
        for one, other in set(permutations(self.table, 2)):
            for pair in pairs(one):
                for card in other:
                    if total(pair) == value(card):
                        text = f"trade {spell(pair)} in {spell(one)} for {card} in {spell(other)}"
                        moves[text] = (self._trade, one, pair, other, (card,))
        return moves

    def _deal(self, cards):
        for _ in range(self.num_players):
            packets = [[cards.pop(0) for _ in range(size)] for size in PACKETS]
            self.hands.append(packets[0])
            self.packets.append(packets[1:])
        self.pile, self.stock = cards[:1], cards[1:]
        self._start_turn(self.first)

    def _start_turn(self, seat):
        self.to_move, self.swaps = seat, 0
        self.phase = "lay out" if splits(group(self.hand)) else "draw"

    def _end_turn(self):
        seat = self.to_move
        self.turns += 1
        if not self.hand and self.packets[seat]:
            self.hands[seat] = self.packets[seat].pop(0)
        if not self.hand:
            self.over, self.winner, self.to_move = True, seat, None
        elif self.turns == self.max_turns:
            self.over, self.truncated, self.to_move = True, True, None
        else:
            self._start_turn((seat + 1) % self.num_players)

    def _draw_stock(self):
        if not self.stock:
            raise ValueError("a shuffle line must come before a draw from the empty stock")
        self.hand.append(self.stock.pop(0))
        self.phase = "drawn"

    def _draw_discard(self):
        self.hand.append(self.pile.pop())
        self.phase = "drawn"

    def _meld(self, meld):
        self.hand[:] = without(self.hand, meld)
        self.table.append(meld)
        if not self.hand:
            self._end_turn()

    def _alter(self, laid, put, take):
        self.table.remove(laid)
        self.table.append(group(without(laid, take) + put))

    def _swap(self, laid, give, take):
        self._alter(laid, give, take)
        self.hand[:] = without(self.hand, give) + take
        self.swaps += 1

    def _trade(self, one, pair, other, single):
        self._alter(one, single, pair)
        self._alter(other, pair, single)
        self.swaps += 1

    def _discard(self, card):
        self.hand.remove(card)
        self.pile.append(card)
        self._end_turn()
