"""Running many games at once, with agents in their seats."""
