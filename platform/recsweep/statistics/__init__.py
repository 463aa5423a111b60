"""Intervals and tests over seeds and users."""
