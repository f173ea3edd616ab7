"""Lowers resolved syntax trees to the core language."""
