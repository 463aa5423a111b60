"""Predicting a full reward matrix from a log's ratings, for agents to train on."""

import numpy as np

from recsweep.core.histories import Array, Histories
from recsweep.core.seeding import make_rng

# Chosen by five-fold cross-validation on Coat's training ratings (RMSE 1.095).
FACTORS = 16
FACTOR_PENALTY = 8.0
BIAS_PENALTY = 3.0
ITERATIONS = 20


def predict_ratings(log: Histories, ratings: Array) -> Array:
    """Return users by items: a matrix factorization with biases, by alternating least squares."""
    mean = ratings.mean()
    rated, centred = log.matrix().toarray(), log.matrix(ratings - mean).toarray()
    items = make_rng(0, "predicted ratings").normal(0, 0.1, (log.n_items, FACTORS))
    item_bias = np.zeros(log.n_items)
    for _ in range(ITERATIONS):
        users, user_bias = _solve_ridge(rated, centred - item_bias, items)
        items, item_bias = _solve_ridge(rated.T, centred.T - user_bias, users)
    predicted: Array = mean + user_bias[:, None] + item_bias + users @ items.T
    return predicted.clip(ratings.min(), ratings.max())


def _solve_ridge(rated: Array, targets: Array, factors: Array) -> tuple[Array, Array]:
    """Each row's factors and bias, given the columns' `factors`."""
    inputs = np.column_stack([factors, np.ones(len(factors))])
    grams = np.tensordot(rated, inputs[:, :, None] * inputs[:, None], 1)
    grams += np.diag([FACTOR_PENALTY] * FACTORS + [BIAS_PENALTY])
    solved = np.linalg.solve(grams, ((rated * targets) @ inputs)[..., None])[..., 0]
    return solved[:, :-1], solved[:, -1]
