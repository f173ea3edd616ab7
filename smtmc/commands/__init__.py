"""The commands: their options, and how each selects or combines engines."""
