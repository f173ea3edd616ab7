"""Read-only input to a spec: environment variables, and JSON and CSV files."""
