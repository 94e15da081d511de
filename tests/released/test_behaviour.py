"""Stored results trust the declared versions, so play may change only with a new version."""

import pytest

import quatorze
from tests.released.behaviour import games_of, subjects


@pytest.mark.parametrize(("game", "name", "path"), list(subjects()), ids=lambda x: str(x)[-12:])
def test_a_version_plays_its_stored_games(game, name, path):
    assert path.exists(), "a new version needs its games: python -m tests.released.behaviour"
    assert list(games_of(game, name)) == list(quatorze.read_records(path))
