"""Mines candidate lemmas from simulation, and proves them with Houdini."""
