"""Policies that act on a posterior over a user's responses."""
