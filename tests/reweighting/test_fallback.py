"""The test that decides whether `chrl-plus` uses its network."""

import numpy as np
import pytest
from scipy import stats
from synthetic_logs import make_dated_log, make_log

from recsweep import FitContext
from recsweep.algos.common.episodes import Batch
from recsweep.algos.registry import build_model
from recsweep.algos.reweighting.fallback import is_mean_positive, measure_ranking

QUICK = {"agent_epochs": 3, "agent_batch_size": 64, "episodes_per_epoch": 256}


@pytest.mark.parametrize("split", ["leave-one-out", "time", "cold-start"])
def test_on_a_log_with_no_signal_it_falls_back_though_its_loss_falls(split):
    for seed in range(5):
        model, context = build_model("chrl-plus", QUICK), FitContext(seed, split=split)
        model.fit(make_dated_log(300, 100, (5, 20), seed).histories, context)
        losses = [loss for _, loss in context.curves["cross-entropy"]]
        assert losses[-1] < losses[0] and not model.reweights


def test_ranks_skip_the_inputs_and_are_shared_by_ties():
    inputs, targets = (make_log(rows, 5).histories for rows in ([[0], [4]], [[2], [0, 1]]))
    scores = np.array([[9, 5, 4, 1, 0], [3, 1, 1, 1, 9]], np.float32)
    ndcg, log_rank = measure_ranking(scores, Batch(None, inputs, targets), cutoff=2)
    np.testing.assert_allclose(ndcg, [1 / np.log2(3), 1 / (1 + 1 / np.log2(3))])
    np.testing.assert_allclose(log_rank, [-np.log(2), -np.log(3) / 2])


@pytest.mark.parametrize("seed", range(5))
def test_it_is_a_t_test_in_which_a_user_counts_once(seed):
    gains = np.random.default_rng(seed).normal(0.3, 1, 12)
    p = stats.ttest_1samp(gains, 0, alternative="greater").pvalue
    repeated = np.repeat(gains, 9), np.repeat(np.arange(12), 9)
    assert is_mean_positive(*repeated, p * 1.01) and not is_mean_positive(*repeated, p * 0.99)
