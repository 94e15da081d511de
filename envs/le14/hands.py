"""What a hand of Le 14 holds, for cards given by name."""

from collections import Counter
from collections.abc import Iterable

from quatorze.envs.io.errors import InputError, WrongType, quoted
from quatorze.envs.io.parsing import split_move
from quatorze.envs.le14.combinations import COMBINATION_RANKS, heap_of, ranks_of, splits
from quatorze.envs.le14.state import COPIES
from quatorze.envs.le14.text.notation import COMBINATION_NAMES, parse_cards, text_of

Cards = str | Iterable[str]


def card_heap(cards: Cards) -> int:
    """From "9 5" or ["9", "5"], typed in any way that a move may be."""
    try:
        text = cards if isinstance(cards, str) else " ".join(cards)
    except TypeError:
        raise WrongType(f"cards are given by name, as in '9 5', not {quoted(cards)}") from None
    try:
        ranks = parse_cards(split_move(f"cards {text}")[1])
    except InputError as error:
        raise InputError(str(error)) from None
    check_copies(ranks)
    return heap_of(ranks)


def check_copies(ranks: Iterable[int]) -> None:
    for rank, copies in Counter(ranks).items():
        if copies > COPIES:
            raise InputError(f"the pack has {COPIES} of {text_of([rank])}, not {copies}")


def total(cards: Cards) -> int:
    """The sum of the cards. Melds and swaps keep it modulo 14."""
    return sum(ranks_of(card_heap(cards)))


def melds(cards: Cards) -> list[tuple[str, ...]]:
    """Each different combination among the cards, the highest first."""
    held = Counter(ranks_of(card_heap(cards)))
    return [
        tuple(name.split())
        for name, ranks in zip(COMBINATION_NAMES, COMBINATION_RANKS, strict=True)
        if Counter(ranks) <= held
    ]


def lays_out(cards: Cards) -> bool:
    """Whether the cards split wholly into combinations."""
    hand = card_heap(cards)
    return sum(ranks_of(hand)) % 14 == 0 and splits(hand, 0)
