"""Item embeddings from sparse tables of items by items."""

import numpy as np
from scipy import sparse

from recsweep.core.histories import Array
from recsweep.core.svd import compute_svd


def embed_graphs(graphs: list[sparse.csr_array], size: int, seed: int = 0) -> Array:
    """A unit vector for each item, near those of its neighbours in any of the `graphs`."""
    from sklearn.preprocessing import normalize

    return factorize(normalize(sum(normalize(graph + graph.T) for graph in graphs)), size, seed)[0]


def factorize(matrix: sparse.csr_array, size: int, seed: int = 0) -> tuple[Array, Array]:
    """Unit vectors for the rows and the columns of a square `matrix`, from a randomised SVD."""
    count = matrix.shape[0]
    rows, columns = np.zeros((2, count, min(size, -(-count // 2))), np.float32)
    # Most of a large catalogue is often empty here, and such items keep a vector of zeros.
    in_rows, in_columns = (np.flatnonzero(matrix.sum(axis)) for axis in (1, 0))
    if rank := min(rows.shape[1], len(in_rows), len(in_columns)):
        left, singular_values, right = compute_svd(
            matrix[in_rows][:, in_columns], rank, seed, n_iter=2, power_iteration_normalizer="LU"
        )
        rows[in_rows, :rank] = normalize_l2(left * np.sqrt(singular_values))
        columns[in_columns, :rank] = normalize_l2(right.T * np.sqrt(singular_values))
    return rows, columns


def normalize_l2(vectors: Array) -> Array:
    """`vectors` at unit length along their last axis; a zero vector stays so."""
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors))[..., None].clip(min=1e-12))
