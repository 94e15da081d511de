"""Exact figures for games that are small enough: the sequence form, best responses and CFR."""
