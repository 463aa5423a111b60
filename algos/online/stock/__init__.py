"""RLlib's own algorithms as policies."""
