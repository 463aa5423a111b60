"""Searches, grids and ablations over seeds."""
