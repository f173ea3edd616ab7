"""What Apalache adds to TLA+: type annotations, `Gen`, and a predicate that initializes constants."""
