"""Fitting a model on a whole log, and saving it."""
