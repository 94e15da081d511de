"""Games as pictures, windows and move-by-move replays."""
