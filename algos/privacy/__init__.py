"""Scores that rest on at least `min_readers` readers."""
