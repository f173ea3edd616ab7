"""The operations on symbolic values: operators, containers, objects and built-in functions."""
