"""Bounded model checking."""
