"""Circuits, their bad states, and the transition systems that engines check."""
