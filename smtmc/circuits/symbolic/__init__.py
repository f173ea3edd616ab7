"""Symbolic values, and the core operators on them."""
