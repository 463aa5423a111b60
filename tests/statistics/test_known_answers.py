import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recsweep.statistics.crossed_t import UserScores, estimate_mean
from recsweep.statistics.holm import adjust_p_values
from recsweep.statistics.importance import compute_importance
from recsweep.statistics.seeds import summarise_seeds


def estimate_of(matrix):
    return estimate_mean(UserScores(row, np.arange(len(row))) for row in np.asarray(matrix, float))


def test_the_closed_form_is_the_variance_of_every_possible_resample():
    scores = np.random.default_rng(0).random((3, 5))
    means = [scores[:, list(users)].mean() for users in itertools.product(range(5), repeat=5)]
    # The bootstrap divides by n where an unbiased variance divides by n - 1.
    assert estimate_of(scores).se_given_seeds ** 2 == pytest.approx(np.var(means) * 5 / 4)
    means = [scores[list(seeds)].mean() for seeds in itertools.product(range(3), repeat=3)]
    assert estimate_of(scores).se_seeds ** 2 == pytest.approx(np.var(means) * 3 / 2)


def test_overlapping_users_agree_with_scipys_bootstrap():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=400) + 0.3 * rng.normal(size=(6, 400))
    tested = rng.random(scores.shape) < 0.4

    def compute_mean(users):
        return np.mean((scores * tested)[:, users].sum(1) / tested[:, users].sum(1))

    resampled = stats.bootstrap(
        [np.arange(400)], compute_mean, n_resamples=3000, method="basic", rng=rng
    )
    ours = estimate_mean(
        UserScores(s[t], np.flatnonzero(t)) for s, t in zip(scores, tested, strict=True)
    )
    assert ours.mean == pytest.approx(compute_mean(np.arange(400)))
    assert ours.se_given_seeds == pytest.approx(resampled.standard_error, rel=0.04)


@pytest.mark.parametrize("copies", [1, 10])
def test_deterministic_models_get_the_t_test_over_users_however_many_seeds(copies):
    differences = np.random.default_rng(1).normal(0.2, 1, 80)
    ours, scipys = estimate_of([differences] * copies), stats.ttest_1samp(differences, 0)
    assert ours.p_value == pytest.approx(scipys.pvalue)
    assert ours.interval == pytest.approx(tuple(scipys.confidence_interval()))
    assert ours.effect_size == pytest.approx(differences.mean() / differences.std(ddof=1))


def test_users_who_all_agree_give_the_t_test_over_seeds():
    means = np.random.default_rng(2).normal(0.5, 1, 6)
    ours = estimate_of(np.repeat(means[:, None], 50, 1))
    assert ours.p_value == pytest.approx(stats.ttest_1samp(means, 0).pvalue)


def test_a_handful_of_users_proves_nothing():
    assert estimate_of([[1, 1, 1]] * 10).p_value == 0.25
    assert estimate_of([[1] * 5 + [0] * 500]).p_value > 0.05
    assert estimate_of([[1], [1]]).p_value == 1
    assert estimate_of(np.zeros((3, 9))).p_value == 1


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(2, 30))
def test_order_and_sign_change_nothing(seed, seeds, users):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0.3, 1, (seeds, users))
    shuffles = [rng.permutation(users) for _ in scores]
    mirrored = estimate_mean(
        UserScores(-row[order], 7 * order)
        for row, order in zip(scores[::-1], shuffles, strict=True)
    )
    plain = estimate_of(scores)
    assert mirrored.mean == pytest.approx(-plain.mean)
    assert mirrored.compute_margin() == pytest.approx(plain.compute_margin())
    assert mirrored.p_value == pytest.approx(plain.p_value)


def test_holm_on_a_worked_example():
    assert adjust_p_values([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert adjust_p_values([0.9, 0.6]) == [1, 1]
    assert adjust_p_values([]) == []


def test_a_summary_counts_failed_and_collapsed_seeds():
    found = summarise_seeds([0.8, 0.14, None, 0.1, 0.66])
    assert (found.mean, found.worst) == pytest.approx((0.34, 0))
    assert found.sd == pytest.approx(stats.tstd([0.8, 0.14, 0, 0.1, 0.66]))
    assert (found.failed, found.collapsed, found.collapse_rate) == (1, 3, 0.6)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.integers(0, 7))
def test_a_failure_never_improves_a_summary(scores, place):
    broken = [None if n == place % len(scores) else score for n, score in enumerate(scores)]
    assert summarise_seeds(broken).mean <= summarise_seeds(scores).mean
    assert summarise_seeds(broken).worst <= summarise_seeds(scores).worst


def test_importance_finds_the_setting_that_matters_on_any_scale():
    rng = np.random.default_rng(0)
    tried = [
        {"rate": 10 ** rng.uniform(-6, 0), "size": int(rng.integers(99)), "layers": [n % 2], "k": 1}
        for n in range(60)
    ]
    shares = compute_importance(tried, [-abs(np.log10(each["rate"]) + 4) for each in tried])
    assert shares["rate"] > 0.9
    assert set(shares) == {"rate", "size", "layers"}


def test_importance_of_a_grid_is_its_share_of_variance():
    cells = [{"a": a, "b": b} for a in range(6) for b in ("x", "y", None, True)]
    effects = {"x": 0, "y": 0, None: 2, True: 2}
    shares = compute_importance(cells, [cell["a"] + effects[cell["b"]] for cell in cells])
    assert shares["a"] == pytest.approx(np.var(range(6)) / (np.var(range(6)) + 1))
    assert compute_importance(cells, [1.0] * len(cells)) == {}
