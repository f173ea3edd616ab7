"""Translation of Python functions to terms, by symbolic execution of their syntax trees."""
