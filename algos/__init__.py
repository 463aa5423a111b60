"""Recommenders. Their mathematics imports no Ray."""
