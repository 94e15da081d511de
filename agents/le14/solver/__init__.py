"""Exact answers about one turn: the positions that it can reach, and the draws that go out."""
