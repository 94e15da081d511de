"""Le 14's own network. It scores each legal action from the hand and table that it would leave."""
