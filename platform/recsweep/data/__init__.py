"""From a file or a name to interactions."""
