"""The truncated SVD behind item embeddings."""

from typing import Any

from recsweep.core.arrays import Array


def compute_svd(
    matrix: Any, rank: int, seed: int = 0, **options: Any
) -> tuple[Array, Array, Array]:
    """Return U, the singular values and V transposed, for at most `rank` components.

    `matrix` is dense or sparse, and `options` are those of scikit-learn's `randomized_svd`.
    """
    from sklearn.utils.extmath import randomized_svd

    left, values, right = randomized_svd(
        matrix, min(rank, *matrix.shape), random_state=seed, **options
    )
    return left, values, right
