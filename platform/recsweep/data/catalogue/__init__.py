"""Catalogues of items, and the features that models see."""
