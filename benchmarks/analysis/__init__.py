"""Reviews of recorded games, from what each seat knew."""
