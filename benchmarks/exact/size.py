"""Whether a game is small enough to solve. Nothing here compiles a kernel or builds a tree."""

from quatorze.envs.core.enumeration import Enumeration
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.io.errors import InputError
from quatorze.envs.io.memory import memory_limit

MAX_GAMES = 10**9  # indices have 32 bits
BYTES_PER_GAME = 70  # at the peak of solving and saving


def enumeration_of(spec: GameSpec) -> Enumeration:
    if spec.enumeration is None:
        raise InputError(f"{spec.title} has no variant that is small enough for exact figures")
    return spec.enumeration


def checked_size(spec: GameSpec, rules: Rules) -> float:
    """About how many whole games there are, or an InputError if they are too many for memory."""
    enumeration = enumeration_of(spec)
    games, memory = enumeration.estimate(rules), memory_limit()
    if games * BYTES_PER_GAME > memory:
        limit = f"This machine has {memory / 2**30:.1f} GiB"
    elif games > MAX_GAMES:
        limit = f"The limit is {MAX_GAMES:.0e} games"
    else:
        return games
    raise InputError(
        f"these rules are too large for exact figures: they allow about {games:.1e} whole games, "
        f"which need about {games * BYTES_PER_GAME / 2**30:.3g} GiB of memory. {limit}. "
        f"{enumeration.smaller}"
    )


def is_solvable(spec: GameSpec, rules: Rules, most_games: float = MAX_GAMES) -> bool:
    """Whether exact figures can be had here, with an estimate of at most so many whole games."""
    try:
        return checked_size(spec, rules) <= most_games
    except InputError:
        return False
