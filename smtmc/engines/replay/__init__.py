"""Checks a recorded trace against a model."""
