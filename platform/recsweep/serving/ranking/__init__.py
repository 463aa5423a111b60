"""From a request to each user's top items."""
