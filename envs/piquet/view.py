"""A seat's view of Piquet."""

from typing import NamedTuple

from quatorze.envs.core.game import View
from quatorze.envs.piquet.announcements import Announcements, announcements
from quatorze.envs.piquet.rules import beats, lead_points, trick_points
from quatorze.envs.piquet.state import DISCARD, DONE, NO_CARD, QUESTIONS
from quatorze.envs.piquet.text import narration
from quatorze.envs.piquet.text.notation import CARD_NAMES, names_of, pack_of, set_of


class Preview(NamedTuple):
    """What a move of Piquet would do."""

    hand: tuple[str, ...]  # the cards that stay
    unseen: int  # how many more come from the talon
    wins_trick: bool | None  # None unless the move follows to a trick
    points: int  # for the lead or the trick itself


class PiquetView(View):
    """What one seat knows in Piquet. Cards are names such as "AS", and pairs are by seat."""

    def preview(self, move: str) -> Preview:
        """Tell what a move would do, as far as the seat can know beforehand.

        Args:
            move: A legal whole move, as text.

        Returns:
            The hand after it, and what it wins in the trick.
        """
        actions, state = self._checked(move), self._state
        cards = [action % DISCARD for action in actions if action < DONE]
        hand = names_of(int(state["hand"][self.seat]) & ~set_of(cards))
        if self.phase == "lead":
            return Preview(hand, 0, None, lead_points(state, cards[0]))
        if self.phase == "follow":
            wins = beats(cards[0], int(state["led"]))
            return Preview(hand, 0, wins, wins * trick_points(state, cards[0], False, not hand))
        return Preview(hand, len(cards), None, 0)

    @property
    def hand(self) -> tuple[str, ...]:
        """The seat's cards, by suit C D H S and then from low to high."""
        return names_of(self._states["hand"].item(self.seat))

    @property
    def discards(self) -> tuple[str, ...]:
        """This seat's own discards."""
        return names_of(self._state["discards"][self.seat])

    @property
    def phase(self) -> str | None:
        """What the seat is asked, one of QUESTIONS; None when it is not on turn."""
        return QUESTIONS[self._states["question"].item()] if self._can_move else None

    @property
    def exchange_limits(self) -> tuple[int, int] | None:
        """The fewest and the most cards that the seat may exchange; None in other phases."""
        limits = self._states["least"].item(), self._states["most"].item()
        return limits if self.phase == "exchange" else None

    @property
    def elder(self) -> int:
        """The seat that is elder in this deal."""
        return int(self._state["elder"])

    @property
    def deal(self) -> int:
        """The number of this deal, from 1."""
        return int(self._state["shuffles"])

    @property
    def points(self) -> tuple[int, ...]:
        """This deal's points."""
        return tuple(self._state["points"].tolist())

    @property
    def announcements(self) -> tuple[Announcements, ...]:
        """What each seat has made known in this deal."""
        return tuple(announcements(self._state, seat) for seat in (0, 1))

    @property
    def verdicts(self) -> tuple[str | None, ...]:
        """The answers to elder's ruff, sequence and set: "good", "equal", "not good" or None."""
        return tuple(narration.VERDICTS[verdict] for verdict in self._state["verdict"])

    @property
    def promised(self) -> int:
        """The number of cards that elder promised to exchange with his blank, or 0."""
        return int(self._state["promised"])

    @property
    def shown(self) -> tuple[tuple[str, ...], ...]:
        """The blanks that were shown, as they were dealt."""
        return tuple(map(names_of, self._state["shown"]))

    @property
    def talon_size(self) -> int:
        """The number of cards in the talon."""
        return len(pack_of(self._state)) - int(self._state["top"])

    @property
    def talon_seen(self) -> tuple[str, ...]:
        """Rubicon, for elder: the cards that he saw and that are still in the talon."""
        return names_of(self._state["glimpsed"] & ~self._state["glimpsed_taken"])

    @property
    def talon_taken(self) -> tuple[str, ...]:
        """Rubicon, for elder: the cards that he saw and that younger took."""
        return names_of(self._state["glimpsed_taken"])

    @property
    def played(self) -> tuple[tuple[str, ...], ...]:
        """The cards that each seat has played in this deal, sorted as a hand is."""
        return tuple(map(names_of, self._state["played"]))

    @property
    def led(self) -> str | None:
        """The card led to the trick under way."""
        led = self._states["led"].item()
        return None if led == NO_CARD else CARD_NAMES[led]

    @property
    def tricks(self) -> tuple[int, ...]:
        """The number of tricks that each seat has won in this deal."""
        return tuple(said.tricks for said in self.announcements)
