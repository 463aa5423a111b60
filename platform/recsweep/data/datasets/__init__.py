"""Named data sets: downloaded and generated."""
