"""The search for lemmas on finite instances."""
