"""A saved model's directory and its files."""
