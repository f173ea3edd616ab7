"""Random simulation."""
