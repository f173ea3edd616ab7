"""Reports on a given invariant, and checks it in first-order logic."""
