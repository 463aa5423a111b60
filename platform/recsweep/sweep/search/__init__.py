"""Which configurations run, and in which order."""
