"""Splits, ranking and metrics."""
