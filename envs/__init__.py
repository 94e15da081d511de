"""The games and their adapters. Nothing here imports torch or any particular agent."""
