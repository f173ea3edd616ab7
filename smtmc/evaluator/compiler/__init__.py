"""Compiles core terms to Python source."""
