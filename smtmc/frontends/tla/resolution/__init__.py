"""Finds modules, resolves names and checks levels, as SANY does."""
