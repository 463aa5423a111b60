"""`hierarchical`: an agent that picks a category, and then an item in it."""
