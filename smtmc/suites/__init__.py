"""Suites: named checks, each with its expected result."""
