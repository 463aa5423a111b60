"""Racing on simulated scores: waves of four, three seeds, and a known best configuration."""

import numpy as np
import pytest

from recsweep.sweep.search.racing import find_dominated

RUNS = 1000


def simulate_race(configurations, spread, best_sd=0.01, other_sd=0.01, collapse=0.0):
    """The share of runs that keep the best, and the share of configurations that stop."""
    rng = np.random.default_rng(0)
    kept = stopped = 0
    for _ in range(RUNS):
        places = rng.permutation(configurations)
        sds = np.where(places == 0, best_sd, other_sd)[:, None]
        scores = 0.4 - spread * places[:, None] / (configurations - 1) + rng.normal(0, 0.01, 3)
        scores = scores + sds * rng.normal(size=scores.shape)
        scores[rng.random(scores.shape) < collapse] = 0
        waves = range(0, configurations, 4)
        behind = np.concatenate([find_dominated(scores[: at + 4])[at:] for at in waves])
        kept, stopped = kept + (not behind[places.argmin()]), stopped + behind.mean()
    return kept / RUNS, stopped / RUNS


@pytest.mark.parametrize("configurations", [2, 8, 32])
@pytest.mark.parametrize(
    "world", [{}, {"best_sd": 0.03, "other_sd": 0.001}, {"collapse": 0.1}], ids=str
)
def test_the_best_is_kept_even_when_it_is_best_by_a_hair(configurations, world):
    assert simulate_race(configurations, 1e-6, **world)[0] >= 0.95


def test_most_of_a_wide_field_stops():
    kept, stopped = simulate_race(8, 0.2)
    assert kept >= 0.99 and stopped > 0.6


def test_equal_scores_stop_nobody():
    assert not find_dominated(np.zeros((4, 3))).any()
    assert not find_dominated(np.ones((1, 3))).any()
