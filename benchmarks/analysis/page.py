"""The replay of reviewed games, with a graph, the alternatives and the hidden cards."""

from collections.abc import Sequence

from quatorze.benchmarks.analysis.games import MEANING, GameReview
from quatorze.benchmarks.report.viewer import TEMPLATES, games_section, packed
from quatorze.envs.core.game import Game
from quatorze.envs.render.replay import moves_made


def analysis_page(title: str, games: Sequence[Game], reviews: Sequence[GameReview]) -> str:
    pairs = list(zip(games, reviews, strict=True))
    captioned = [(f"{one.name}: {' against '.join(one.players)}", game) for game, one in pairs]
    return TEMPLATES.get_template("analysis.html").render(
        title=title,
        section=games_section(captioned, every_move=True),
        reviews=[packed(one.to_dict() | {"length": moves_made(game)}) for game, one in pairs],
        meaning=MEANING,
    )
