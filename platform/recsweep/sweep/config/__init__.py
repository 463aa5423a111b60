"""A sweep's config, and the data and code that it names."""
