"""The representation of a model as gates."""
