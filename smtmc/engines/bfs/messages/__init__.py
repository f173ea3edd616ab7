"""The search of nodes that only exchange messages."""
