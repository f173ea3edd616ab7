"""The symbolic values, type inference and execution state of the translator."""
