"""Redacting the cards that a seat cannot see, and resampling them."""
