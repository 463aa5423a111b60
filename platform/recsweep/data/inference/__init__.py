"""What a table's columns and rows mean, and the errors for what is ambiguous."""
