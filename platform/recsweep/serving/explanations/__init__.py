"""Why items are recommended."""
