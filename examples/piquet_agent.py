"""A heuristic for Piquet: quatorze match piquet examples/piquet_agent.py:Collector greedy"""

from quatorze import piquet
from quatorze.envs.piquet.view import PiquetView


class Collector:
    """Keeps its sets, its sequences and its high cards, and takes tricks as cheaply as it can."""

    def __init__(self, keep_from: str = "Q") -> None:
        self.keep_from = piquet.RANKS.index(str(keep_from))

    def choose(self, view: PiquetView) -> str:
        def height(card: str) -> int:
            return piquet.RANKS.index(card[-2])

        if view.exchange_limits:
            least, most = view.exchange_limits
            scoring = [*piquet.sets(view.hand), *(run.cards for run in piquet.sequences(view.hand))]
            kept = {card for cards in scoring for card in cards}
            kept |= {card for card in view.hand if height(card) >= self.keep_from}
            cards = sorted(view.hand, key=lambda card: (card in kept, height(card)))
            return "exchange " + " ".join(cards[: min(most, max(least, 12 - len(kept)))])
        moves = view.legal_moves()
        if view.phase == "lead":
            return max(moves, key=height)
        if view.phase == "follow":
            return min(moves, key=lambda move: (not view.preview(move).wins_trick, height(move)))
        return "blank 8" if view.phase == "blank" else "declare"
