"""Supervised training of `hybrid`'s two stages."""
