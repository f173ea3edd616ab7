"""Inference of quantified inductive invariants from finite instances. Nothing here is trusted."""
