"""K-means categories of items."""

import warnings
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator

from recsweep.core.errors import InputError
from recsweep.core.histories import Array

ITEMS_PER_CATEGORY = 10
MAX_CATEGORIES = 2000
ITERATIONS = 30
MAX_FITTED_ITEMS = 40_000
"""In a larger catalogue, the centres are fitted on an evenly spaced sample."""


def _validate_count(value: object) -> object:
    if value not in (None, "auto") and not (type(value) is int and value >= 1):
        raise ValueError("must be 1 or more, auto or null")
    return value


Categories = Annotated[int | Literal["auto"] | None, BeforeValidator(_validate_count)]
"""The type of a setting that gives the number of categories."""


def check_count(categories: Categories, n_items: int) -> None:
    """Raise `InputError` if the setting `categories` asks for more than there are items."""
    if isinstance(categories, int) and categories > n_items:
        raise InputError(f"categories: {categories} is more than the {n_items} items in training.")


def get_default_count(n_items: int) -> int:
    """The paper's choices follow this rule: 1,000 for 10,000 books, 2,000 for 124,468."""
    return min(MAX_CATEGORIES, -(-n_items // ITEMS_PER_CATEGORY))


def sample_centres(embeddings: Array, categories: Categories, rng: np.random.Generator) -> Array:
    """The `embeddings` of as many random items as the setting `categories` asks for."""
    n_items = len(embeddings)
    count = min(categories, n_items) if isinstance(categories, int) else get_default_count(n_items)
    return embeddings[rng.choice(n_items, count, replace=False)]


def run_kmeans(embeddings: Array, centres: Array) -> tuple[Array, Array]:
    """From starting centres, each item's representative and the final centres.

    A category is represented by its lowest-numbered item (section 3.4).
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # Items with equal embeddings can leave a category empty, which does no harm.
        warnings.simplefilter("ignore", ConvergenceWarning)
        step = -(-len(embeddings) // max(MAX_FITTED_ITEMS, 2 * len(centres)))
        kmeans = KMeans(len(centres), init=centres, n_init=1, max_iter=ITERATIONS)
        kmeans.fit(embeddings[::step])
    labels = kmeans.labels_ if step == 1 else kmeans.predict(embeddings)
    _, lowest, category = np.unique(labels, return_index=True, return_inverse=True)
    return lowest[category], kmeans.cluster_centers_
