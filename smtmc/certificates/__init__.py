"""Re-checks proofs independently, and writes them for other tools."""
