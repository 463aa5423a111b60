"""Differences between two equally good models, so that the true mean is 0."""

from functools import partial

import numpy as np
from scipy import stats

from recsweep.statistics.crossed_t import UserScores


def simulate_scores(rng, seeds=10, users=150, by_seed=0.0, by_user=0.0, by_both=0.0, tested=1.0):
    """Normal effects of these sizes. Each seed tests its own share `tested` of the users."""
    user_effects = rng.normal(0, by_user, round(users / tested))
    for _ in range(seeds):
        indices = rng.permutation(len(user_effects))[:users]
        noise = rng.normal(0, by_seed) + rng.normal(0, by_both, users)
        yield UserScores(user_effects[indices] + noise, indices)


def simulate_hits(rng, seeds=10, users=300):
    """A seeded model's hits less an equally good deterministic baseline's: mostly zeros."""
    rates = rng.beta(0.3, 2.7, users)
    base = rng.random(users) < rates
    for _ in range(seeds):
        yield UserScores((rng.random(users) < rates).astype(float) - base, np.arange(users))


def simulate_collapse(rng, chance):
    """A model that loses 0.3 under some seeds, and gains under the others, for a mean of 0."""
    for values, users in simulate_scores(rng, by_user=0.2, by_both=0.2):
        yield UserScores(values - 0.3 * ((rng.random() < chance) - chance), users)


def run_seed_t_test(seeds):
    """Whether the usual t test over the seeds' means finds a difference."""
    means = [seed.values.mean() for seed in seeds]
    critical = stats.t.isf(0.025, len(means) - 1)
    return abs(np.mean(means)) > critical * np.std(means, ddof=1) / np.sqrt(len(means))


simulate_mixed = partial(simulate_scores, by_seed=0.05, by_user=0.2, by_both=0.2)

CASES = {
    "seeds and users both vary": simulate_mixed,
    "mostly seeds vary": partial(simulate_scores, by_seed=0.3, by_user=0.1, by_both=0.1),
    "each seed suits other users": partial(simulate_scores, by_both=0.3),
    "two deterministic models": partial(simulate_scores, seeds=1, by_user=0.2),
    "hits against a deterministic baseline": simulate_hits,
    "three seeds": partial(simulate_mixed, seeds=3),
    "three seeds, mostly seeds vary": partial(simulate_scores, seeds=3, by_seed=0.3, by_both=0.1),
    "two seeds": partial(simulate_mixed, seeds=2),
    "each seed tests a fifth of the users": partial(
        simulate_scores, by_seed=0.01, by_user=0.2, by_both=0.1, tested=0.2
    ),
    "the same, three seeds": partial(simulate_mixed, seeds=3, tested=0.2),
}
