"""Reads TLA+ modules and configurations into syntax trees."""
