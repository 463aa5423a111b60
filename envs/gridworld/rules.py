"""The gridworld's moves, walls and reward. Cell `row * size + column` is one state."""

import numpy as np

from recsweep.core.histories import Array, Histories

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)])
"""Steps of (row, column): up, down, left, right, then the diagonals."""


def make_coordinates(size: int) -> Array:
    return np.column_stack(np.divmod(np.arange(size * size), size))


def make_transitions(size: int, moves: int = 4) -> Array:
    """Cells by actions: where each move leads. A move into a wall leads to the same cell."""
    targets = make_coordinates(size)[:, None] + MOVES[:moves]
    inside = ((targets >= 0) & (targets < size)).all(axis=2)
    return np.where(inside, targets @ [size, 1], np.arange(size * size)[:, None])


def mask_legal_moves(next_cells: Array) -> Array:
    """Return a mask of the moves in `next_cells` that stay inside the grid."""
    mask: Array = next_cells != np.arange(len(next_cells))[:, None]
    return mask


def compute_jaccard_rewards(members: Histories, sources: Array, targets: Array) -> Array:
    """Equation 4: the Jaccard index of the users of each pair of `sources` and `targets` cells."""
    matrix = members.matrix()
    shared = matrix[sources].multiply(matrix[targets]).sum(axis=1).astype(np.float64)
    union = members.lengths[sources] + members.lengths[targets] - shared
    rewards: Array = shared / np.maximum(union, 1)
    return rewards
