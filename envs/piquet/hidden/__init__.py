"""Erasing the cards that a seat cannot see, and dealing them again."""
