"""The modeling API, and the encoding of Python values as core values."""
