"""Playing matches, tournaments and evaluations on duplicate deals."""
