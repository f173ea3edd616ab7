"""Conformance testing: runs an implementation in lockstep with a machine and compares their states."""
