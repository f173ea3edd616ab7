"""Proofs for all values of the constants."""
