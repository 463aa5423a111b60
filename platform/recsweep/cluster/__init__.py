"""Running sweeps on many machines."""
