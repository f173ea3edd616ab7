"""The kernel of the term interpreter. `layout` describes its data."""
