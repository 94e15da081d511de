"""What a seat learns as a game goes on."""

from typing import Any, NamedTuple


class Event(NamedTuple):
    """One fact. People read `text`; code reads `kind` and `values`, and never parses the text."""

    kind: str
    text: str
    values: tuple[Any, ...] = ()
