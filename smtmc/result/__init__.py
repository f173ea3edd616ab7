"""The result of a check, and its input and output formats."""
