"""A loaded model's users and items."""
