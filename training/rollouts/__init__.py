"""The games that training plays, and the samples that it keeps from them."""
