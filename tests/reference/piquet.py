"""Classic, Rubicon and mini Piquet.

The game is a generator, so that it reads in the order of play: each `yield` names the seat to move
and its legal moves, and receives the move that was chosen.
"""

from collections import Counter
from itertools import combinations

RANKS = "6789TJQKA"
SUITS = "CDHS"
VALUES = dict(zip(RANKS, (6, 7, 8, 9, 10, 10, 10, 10, 11), strict=True))


def pack(variant="classic", suits=2, ranks=4):
    if variant == "mini":
        return [rank + suit for suit in SUITS[:suits] for rank in RANKS[-ranks:]]
    ranks = RANKS[1:] if variant == "rubicon" else RANKS
    return [rank + suit for suit in SUITS for rank in ranks]


def height(card):
    return RANKS.index(card[0])


def is_high(card):
    return card[0] in "TJQKA"


def is_blank(hand):
    return not any(card[0] in "JQK" for card in hand)


def beats(reply, lead):
    return reply[1] == lead[1] and height(reply) > height(lead)


def value(cards):
    return sum(VALUES[card[0]] for card in cards)


def in_order(cards):
    return sorted(cards, key=lambda card: (SUITS.index(card[1]), height(card)))


def suits(hand):
    return [[card for card in in_order(hand) if card[1] == suit] for suit in SUITS]


def sequences(hand):
    """(length, top card's height) of each run of three or more, at its full length."""
    runs = []
    for card in in_order(hand):
        if runs and runs[-1][-1][1] == card[1] and height(runs[-1][-1]) + 1 == height(card):
            runs[-1].append(card)
        else:
            runs.append([card])
    return [(len(run), height(run[-1])) for run in runs if len(run) >= 3]


def sets(hand):
    """(size, height) of each three or four of a kind, ten or higher."""
    sizes = Counter(height(card) for card in hand if is_high(card))
    return [(size, rank) for rank, size in sizes.items() if size >= 3]


class Piquet:
    """One game. `to_move` is None while a `deal` line is due, and once the game is over."""

    def __init__(
        self,
        variant="classic",
        elder=0,
        declarations="auto",
        deals=1,
        target=None,
        partie=False,
        ruff_scores="hand",
        trio_points=13,
        capot_points=60,
        last_trick_extra=True,
        suits=2,
        ranks=4,
        hand_size=3,
        max_exchange=1,
    ):
        self.variant = variant
        self.pack = pack(variant, suits, ranks)
        self.hand_size = hand_size if variant == "mini" else 12
        self.max_exchange = max_exchange
        self.rubicon = variant == "rubicon"
        self.elder = elder
        self.manual = declarations == "manual"
        self.deals = deals
        self.target = target
        self.partie = partie
        self.ruff_scores = ruff_scores
        self.trio_points = 3 if self.rubicon else trio_points
        self.capot_points = 40 if self.rubicon else capot_points
        self.last_trick_extra = last_trick_extra

        self.scores = [0, 0]
        self.over = False
        self.hands, self.discards, self.talon, self.played = [[], []], [[], []], [], []
        self.lead = None
        self.events = Counter()  # lets a random test show that it met the rare cases
        self._script = self._game()
        self.to_move, self._legal = next(self._script)

    @property
    def younger(self):
        return 1 - self.elder

    @property
    def winner(self):
        if not self.over or self.scores[0] == self.scores[1]:
            return None
        return self.scores.index(max(self.scores))

    def margin(self, seat):
        if not (self.partie and self.winner is not None):
            return self.scores[seat] - self.scores[1 - seat]
        low, high = sorted(self.scores)
        settlement = 100 + (high + low if low < 100 else high - low)
        return settlement if seat == self.winner else -settlement

    def cards(self):
        places = [*self.hands, *self.discards, self.talon, self.played]
        return [card for place in places for card in place]

    def legal_moves(self):
        return set(self._legal)

    def play(self, text):
        if self.to_move is None and not self.over:
            word, *cards = text.split()
            legal = word == "deal" and sorted(cards) == sorted(self.pack)
        else:
            legal = text in self._legal
        if not legal:
            raise ValueError(f"illegal move: {text}")
        self.to_move, self._legal = self._script.send(text)

    def _game(self):
        dealt = 0
        while True:
            line = yield None, set()
            yield from self._deal(line.split()[1:])
            dealt += 1
            if self._is_finished(dealt):
                break
            self.elder = self.younger
        self.over = True
        yield None, set()

    def _is_finished(self, dealt):
        if self.partie:
            return dealt == 8 or (dealt == 6 and self.scores[0] != self.scores[1])
        if self.target is not None:
            return max(self.scores) >= self.target
        return dealt == self.deals

    def _deal(self, cards):
        self.hands, self.discards, self.talon, self.played = [[], []], [[], []], cards, []
        while len(self.hands[self.younger]) < self.hand_size:
            for seat in (self.elder, self.younger):
                for _ in range(min(2, self.hand_size - len(self.hands[seat]))):
                    self.hands[seat].append(self.talon.pop(0))
        self._points = [0, 0]
        self._bonus_spent = False

        yield from getattr(self, f"_{self.variant}_exchange")()
        for part in (self._point if self.rubicon else self._ruff, self._sequences, self._sets):
            yield from self._contest(part)
            yield from self._bonus("repique", 60)
        yield from self._tricks()

    def _score(self, seat, points):
        self._points[seat] += points
        self.scores[seat] += points

    def _declares(self, seat):
        if not self.manual:
            return True
        return (yield seat, {"declare", "pass"}) == "declare"

    def _bonus(self, name, points):
        for seat in (0, 1):
            if not self._bonus_spent and self._points[seat] >= 30 and self._points[1 - seat] == 0:
                self._bonus_spent = True
                if (yield from self._declares(seat)):
                    self._score(seat, points)
                    self.events[name] += 1
                else:
                    self.events[f"{name} passed"] += 1

    def _exchange(self, seat, least, most):
        hand = self.hands[seat]
        moves = {
            "exchange " + " ".join(cards)
            for count in range(least, min(most, len(self.talon)) + 1)
            for cards in combinations(in_order(hand), count)
        }
        move = yield seat, moves
        for card in move.split()[1:]:
            hand.remove(card)
            self.discards[seat].append(card)
            hand.append(self.talon.pop(0))

    def _classic_exchange(self):
        elder, younger = self.elder, self.younger
        move = "pass"
        if is_blank(self.hands[elder]):
            blanks = {f"blank {count}" for count in range(1, 9)}
            move = yield elder, (blanks | {"pass"} if self.manual else blanks)
        if move == "pass":
            yield from self._exchange(elder, 1, 8)
            yield from self._exchange(younger, 1, 8)
            return

        announced = int(move.split()[1])
        if is_blank(self.hands[younger]) and (yield from self._declares(younger)):
            self.events["two blanks"] += 1
            yield from self._exchange(elder, announced, announced)
            yield from self._exchange(younger, 1, 8)
        else:
            self.events["blank"] += 1
            self._score(elder, 10)
            yield from self._exchange(younger, 1, min(8, len(self.talon) - announced))
            yield from self._exchange(elder, announced, announced)

    def _mini_exchange(self):
        for seat in (self.elder, self.younger):
            yield from self._exchange(seat, 1, self.max_exchange)

    def _rubicon_exchange(self):
        for seat in (0, 1):
            if is_blank(self.hands[seat]):
                self.events["blank"] += 1
                self._score(seat, 10)
        yield from self._exchange(self.elder, 1, 5)
        yield from self._exchange(self.younger, 1, len(self.talon))

    # A part maps a hand to (its best holding, what it scores if it wins). A holding is the size
    # that is announced and then any tie-break; () is nothing.

    def _ruff(self, hand):
        best = max(value(suit) for suit in suits(hand))
        counted = best if self.ruff_scores == "suit" else value(hand)
        return (best,), (counted + 5) // 10

    def _point(self, hand):
        best = max((len(suit), value(suit)) for suit in suits(hand))
        return best, best[0]

    def _sequences(self, hand):
        runs = sequences(hand)
        best = max(runs, default=())
        points = sum(length if length < 5 else 10 + length for length, _ in runs)
        return (best if self.rubicon else best[:1]), points

    def _sets(self, hand):
        held = sets(hand)
        points = sum(14 if size == 4 else self.trio_points for size, _ in held)
        return max(held, default=()), points

    def _contest(self, part):
        elders, elder_points = part(self.hands[self.elder])
        youngers, younger_points = part(self.hands[self.younger])
        if not (elders and (yield from self._declares(self.elder))):
            elders = ()
        may_answer = youngers and youngers[:1] >= elders[:1]
        if not (may_answer and (yield from self._declares(self.younger))):
            youngers = ()
        if elders > youngers:
            self._score(self.elder, elder_points)
        elif youngers > elders:
            self._score(self.younger, younger_points)

    def _play_card(self, seat, allowed):
        move = yield seat, {f"play {card}" for card in allowed}
        card = move.split()[1]
        self.hands[seat].remove(card)
        self.played.append(card)
        return card

    def _tricks(self):
        leader, won = self.elder, [0, 0]
        for trick in range(1, self.hand_size + 1):
            second = 1 - leader
            lead = self.lead = yield from self._play_card(leader, self.hands[leader])
            if self.rubicon or is_high(lead):
                self._score(leader, 1)
            yield from self._bonus("pique", 30)

            following = [card for card in self.hands[second] if card[1] == lead[1]]
            reply = yield from self._play_card(second, following or self.hands[second])
            self.lead = None
            winner, card = (second, reply) if beats(reply, lead) else (leader, lead)
            won[winner] += 1
            self._score(winner, self._trick_points(card, winner == leader, trick == self.hand_size))
            yield from self._bonus("pique", 30)
            leader = winner

        for seat in (0, 1):
            if won[seat] == self.hand_size:
                self.events["capot"] += 1
                self._score(seat, self.capot_points)
            elif won[seat] > self.hand_size / 2:
                self._score(seat, 10)

    def _trick_points(self, winning_card, was_led, is_last):
        if self.rubicon:
            return (0 if was_led else 1) + (1 if is_last else 0)
        if not is_last:
            return 1
        return (2 if is_high(winning_card) else 1) + (1 if self.last_trick_extra else 0)
