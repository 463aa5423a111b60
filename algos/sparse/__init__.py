"""Sparse rows, products and neighbour search."""
