"""The rules once more, plain and slow, for the compiled engine to be checked against.

Nothing here imports `quatorze`: shared code would share its mistakes. Moves are read in their
canonical spelling only, and options are taken on trust.
"""
