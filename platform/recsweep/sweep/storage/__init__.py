"""A sweep's directory and its results."""
