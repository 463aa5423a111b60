"""Intervals and tests on simulated scores whose true mean is known."""

import numpy as np
import pytest
from simulated_scores import CASES, run_seed_t_test, simulate_mixed, simulate_scores

from recsweep.statistics.crossed_t import UserScores, estimate_mean
from recsweep.statistics.holm import adjust_p_values

RUNS = 1000
# Three standard errors of a rate of 5% over that many runs.
SLACK = 3 * np.sqrt(0.05 * 0.95 / RUNS)


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_and_tests_err_at_their_stated_rates(case):
    rng = np.random.default_rng(0)
    estimates = [estimate_mean(CASES[case](rng)) for _ in range(RUNS)]
    missed = [not low <= 0 <= high for low, high in (each.interval for each in estimates)]
    assert [each.p_value < 0.05 for each in estimates] == missed
    assert 0.015 <= np.mean(missed) <= 0.05 + SLACK


@pytest.mark.parametrize(
    "case", ["hits against a deterministic baseline", "each seed tests a fifth of the users"]
)
def test_seeds_alone_would_fail_these_cases(case):
    rng = np.random.default_rng(0)
    assert np.mean([run_seed_t_test(CASES[case](rng)) for _ in range(RUNS)]) > 0.05 + SLACK


def test_a_real_difference_is_found():
    rng = np.random.default_rng(0)
    true_se = np.sqrt(0.05**2 / 10 + 0.2**2 / 150 + 0.2**2 / 1500)
    found = [
        estimate_mean(UserScores(v + 3.5 * true_se, u) for v, u in simulate_mixed(rng)).p_value
        < 0.05
        for _ in range(200)
    ]
    # A test that knew the variances would find 94%.
    assert np.mean(found) > 0.85


def test_a_family_of_comparisons_errs_at_the_stated_rate():
    rng = np.random.default_rng(0)
    families = [
        [estimate_mean(simulate_scores(rng, 1, 60, by_user=0.2)).p_value for _ in range(5)]
        for _ in range(RUNS)
    ]
    assert np.mean([min(family) < 0.05 for family in families]) > 0.15
    assert abs(np.mean([min(adjust_p_values(family)) < 0.05 for family in families]) - 0.05) < SLACK
