"""`hybrid`: candidates from the log and the catalogue, reranked by a small network."""
