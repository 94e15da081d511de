"""Rules and positions as text for a language model: what is the same in every game."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from quatorze.envs.core.events import Event
from quatorze.envs.core.game import View
from quatorze.envs.core.registry import definition

MAX_PROMPT = 2900  # characters
_MAX_LIST = 400  # characters for the legal moves that begin with one word


def rules_text(game: str, **rules: Any) -> str:
    """Explain a game to a language model or a person.

    Args:
        game: "piquet" or "le14".
        **rules: The game's options, such as `variant="rubicon"` or `num_players=3`.

    Returns:
        The complete rules under these options, and the notation of cards and moves.
    """
    spec = definition(game)
    return spec.rules_text(spec.rules.parse(rules))


def compose_prompt(
    view: View, notes: Sequence[str], events: Sequence[Event], forms: Mapping[str, str]
) -> str:
    """A prompt of at most MAX_PROMPT characters. The oldest events give way if need be.

    Args:
        view: The seat's view.
        notes: Lines about the position, beyond what `str(view)` shows.
        events: What has happened that matters, oldest first.
        forms: By its first word, how to write a kind of move when there are too many to list.
    """
    position = "\n".join([f"You are player {view.seat}.", str(view), *notes])
    request = "\n".join(_request(view, forms))
    for first in range(len(events)):
        past = "\n".join(event.text for event in events[first:])
        text = f"{position}\n\nRecent events, oldest first:\n{past}\n\n{request}"
        if len(text) <= MAX_PROMPT:
            return text
    return f"{position}\n\n{request}"


def _request(view: View, forms: Mapping[str, str]) -> Iterator[str]:
    if not view.on_turn:
        yield f"{'The game is over' if view.over else 'It is not your turn'}. No move is due."
        return
    by_word: dict[str, list[str]] = {}
    for move in view.legal_moves():
        by_word.setdefault(move.split()[0], []).append(move)
    yield "It is your turn. Your legal moves:"
    for word, moves in by_word.items():
        if len(listed := ", ".join(moves)) <= _MAX_LIST:
            yield listed
        else:
            example = moves[len(moves) // 2]
            yield f"{forms[word]} ({len(moves):,} such moves, for example: {example})"
    yield "Answer with one move, written in that way, alone on your last line."
