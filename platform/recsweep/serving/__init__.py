"""Saved models: fitting them, lists and reasons from them, feedback and erasure."""
