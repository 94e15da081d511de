"""Games as images, windows and move-by-move replays."""
