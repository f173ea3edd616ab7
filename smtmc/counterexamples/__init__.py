"""Replays, localizes and minimizes counterexamples, and records verdicts."""
