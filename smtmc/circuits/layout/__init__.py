"""The encoding of states as one-hot fields."""
