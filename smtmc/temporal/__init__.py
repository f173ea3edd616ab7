"""Temporal formulas: their translation for the engines, their meaning on a lasso, and fair cycles."""
