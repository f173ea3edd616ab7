"""Unbounded proofs: IC3, k-induction, Spacer and inductive invariants."""
