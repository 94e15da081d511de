"""What all games share: the game spec, Game, View and records."""
