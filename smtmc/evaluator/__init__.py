"""Evaluates a `Model` on concrete values, independently of the encoder, whose answers it confirms."""
