"""Translates core terms to first-order formulas. `signature.py` has the soundness argument."""
