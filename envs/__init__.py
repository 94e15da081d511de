"""The games and their adapters. Knows no particular agent and never imports torch."""
