"""Static verification of a model's SYMMETRY and VIEW, on the core terms."""
