"""The checks. Each engine is a function from a Model to a Result."""
