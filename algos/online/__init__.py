"""Agents that learn by stepping an environment."""
