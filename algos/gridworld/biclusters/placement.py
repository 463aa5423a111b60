"""Laying biclusters out on a square grid, so that neighbours have similar users (section 4.1)."""

from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from recsweep.core.histories import Array
from recsweep.core.svd import compute_svd
from recsweep.envs.gridworld.rules import make_coordinates


def project_to_grid(products: Array, size: int, seed: int) -> Array:
    """The first two principal components of vectors with these inner `products`.

    Each is replaced by its rank, so that the points spread over the whole grid.
    """
    centred = products - products.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    components = compute_svd(centred, 2, seed, n_iter=4)[0]
    ranks = components.argsort(axis=0, kind="stable").argsort(axis=0)
    points: Array = (ranks + 0.5) * size / len(ranks) - 0.5
    return points


def assign_cells(points: Array, size: int, rule: Literal["greedy", "optimal"]) -> Array:
    """Return the index of the point that is assigned to each cell."""
    distances = cdist(points, make_coordinates(size))
    if rule == "optimal":
        return np.argsort(linear_sum_assignment(distances)[1])
    assignment = np.empty(len(points), np.int64)
    taken = np.zeros(len(points))
    for point, distance in enumerate(distances):
        cell = np.argmin(distance + taken)
        assignment[cell], taken[cell] = point, np.inf
    return assignment
