"""A seat's view of Le 14."""

from typing import NamedTuple

import numpy as np

from quatorze.envs.core.game import View
from quatorze.envs.jit.arrays import Record
from quatorze.envs.le14.state import COMBINATIONS, DRAW_STOCK, PHASES
from quatorze.envs.le14.text.notation import COMBINATION_CARDS, names_in_order, names_of

Combinations = tuple[tuple[str, ...], ...]
_COMBINATIONS = np.arange(COMBINATIONS)


class Preview(NamedTuple):
    """What a move of Le 14 would do."""

    hand: tuple[str, ...]  # without the cards that the seat has yet to see
    unseen: int  # how many of those come, from the stock or in the next packet
    table: Combinations
    empties: bool  # the move empties the hand, which earns the next packet or wins


def _table_of(state: Record) -> Combinations:
    return tuple(map(COMBINATION_CARDS.__getitem__, _COMBINATIONS.repeat(state["table"]).tolist()))


class Le14View(View):
    """What one seat knows in Le 14. Cards are ranks such as "K", in groups from high to low."""

    def preview(self, move: str) -> Preview:
        """Tell what a move would do, as far as the seat can know beforehand.

        Args:
            move: A legal whole move, as text.

        Returns:
            The hand and the table after it.
        """
        actions = self._checked(move)
        if actions == (DRAW_STOCK,):
            return Preview(self.hand, 1, self.table, False)
        after = self.definition.after(self._states, actions)[0]  # a redacted packet is empty
        hand = names_of(after["hand"][self.seat])
        return Preview(hand, int(after["size"][self.seat]) - len(hand), _table_of(after), not hand)

    @property
    def hand(self) -> tuple[str, ...]:
        """The seat's cards."""
        return names_of(self._states["hand"].item(self.seat))

    @property
    def phase(self) -> str | None:
        """One of "draw", "lay_out" and "play"; None when the seat is not on turn."""
        return PHASES[self._states["phase"].item()] if self._can_move else None

    @property
    def table(self) -> Combinations:
        """The combinations on the table, each as often as it is there."""
        return _table_of(self._state)

    @property
    def pile(self) -> tuple[str, ...]:
        """The discard pile, with its top card last."""
        return names_in_order(self._states["pile"][0, : self._states["pile_size"].item()].tolist())

    @property
    def stock_size(self) -> int:
        """The number of cards in the stock."""
        return int(self._state["stock_size"])

    @property
    def restocked(self) -> tuple[str, ...]:
        """The cards of the last reshuffle, less those that this seat has drawn since."""
        return names_of(self._state["restocked"][self.seat])

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        """The number of cards in each seat's hand."""
        return tuple(self._state["size"][: self.rules.seats].tolist())

    @property
    def packets_left(self) -> tuple[int, ...]:
        """The number of packets that each seat has yet to pick up."""
        return tuple(self._state["packets_left"][: self.rules.seats].tolist())

    @property
    def known(self) -> tuple[tuple[str, ...], ...]:
        """By seat: the cards that it took openly and must still hold."""
        return tuple(map(names_of, self._state["known"][: self.rules.seats]))

    @property
    def turns(self) -> int:
        """Turns finished, over all players."""
        return int(self._state["turns"])

    @property
    def swaps_left(self) -> int:
        """The number of swaps that the current turn still allows."""
        return int(self._state["max_swaps"] - self._state["swaps"])
