"""Induction proofs in first-order logic, over sorts of any size."""
