"""Turns a Model into a Circuit: its transition relation as a graph of gates."""
