"""Runs a `Circuit` on packed states, 512 at a time, with one fixed set of Numba kernels."""
