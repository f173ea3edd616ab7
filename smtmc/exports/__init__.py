"""Exporters of a model for other tools. Each format is an engine whose verdict is `exported`."""
