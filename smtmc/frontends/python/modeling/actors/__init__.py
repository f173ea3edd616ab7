"""Actor systems: their events and outputs, networks, and histories of client operations."""
