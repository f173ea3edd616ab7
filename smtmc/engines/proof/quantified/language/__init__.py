"""The lemmas that can be written about a spec: its sorts, types, atoms and quantifiers."""
