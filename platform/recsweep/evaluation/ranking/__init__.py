"""The ranking task: one list for each user, scored against their held-out items."""
