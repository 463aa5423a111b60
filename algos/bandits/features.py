"""What policies know of the pool's items: embeddings, the catalogue's categories, and clusters."""

import warnings

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recsweep.algos.bandits.posterior import Posterior
from recsweep.core.environment import Environment
from recsweep.envs.interactive.quit_rules import compute_svd_embeddings, normalize_rows


def embed_slots(env: Environment, posterior: Posterior, size: int) -> Tensor:
    """Return each slot's SVD embedding of the training responses, as a unit vector."""
    responses = env.responses
    if isinstance(responses, np.ndarray):  # Otherwise each user's mean would dominate.
        responses = responses - responses.mean(1, keepdims=True)
    return _index_by_slot(normalize_rows(compute_svd_embeddings(responses, size)), posterior)


def get_slot_categories(env: Environment, posterior: Posterior) -> Tensor:
    """Return each slot's vector of catalogue categories, which is empty without a catalogue."""
    missing = np.zeros((env.n_items, 0), np.float32)
    return _index_by_slot(missing if env.categories is None else env.categories, posterior)


def cluster_slots(embeddings: Tensor, count: int, seed: int) -> Tensor:
    """Return `count` k-means clusters of equal size, as rows of slots, with padding."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    points = embeddings[:-1].numpy()
    count = min(count, len(points))
    with warnings.catch_warnings():
        # Equal embeddings can leave a centre without points, and the assignment gives it some.
        warnings.simplefilter("ignore", ConvergenceWarning)
        distances = KMeans(count, n_init=1, random_state=seed).fit_transform(points)
    # Position `p` belongs to cluster `p % count`, so that sizes differ by one at most.
    slots, positions = linear_sum_assignment(distances[:, np.arange(len(points)) % count] ** 2)
    members = np.full(-(-len(points) // count) * count, len(points))
    members[positions] = slots
    return torch.tensor(np.sort(members.reshape(-1, count).T, axis=1))


def get_recent_slots(slots: Tensor, count: int, padding: int) -> Tensor:
    """Return the last `count` columns of `slots`, newest first, padded with slot `padding`."""
    return pad(slots, (count, 0), value=padding)[:, -count:].flip(1)


def _index_by_slot(vectors: np.ndarray, posterior: Posterior) -> Tensor:
    return pad(torch.tensor(vectors)[posterior.items], (0, 0, 0, 1))
