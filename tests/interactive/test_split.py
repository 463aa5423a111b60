"""Who is held out, and what playing a model measures."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_logs import make_log, make_random_rows, to_lists

from recsweep import FitContext, InputError
from recsweep.algos.registry import build_model
from recsweep.core.policy import ensure_policy
from recsweep.evaluation.online.episodes import run_episodes
from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol

ROWS = make_random_rows(200, 50, (3, 12))
RULES = OnlineProtocol(turns=10)


def test_test_users_are_fixed_and_no_search_meets_them():
    data = make_log(ROWS, 50)
    tested = make_online_fold(data, RULES, "test", 0).users
    assert len(tested) == 20
    validated = set()
    for seed in range(4):
        np.testing.assert_array_equal(make_online_fold(data, RULES, "test", seed).users, tested)
        fold = make_online_fold(data, RULES, "validation", seed)
        assert (len(fold.users), len(fold.train)) == (10, 170)
        others = sorted(set(range(200)) - {*tested, *fold.users})
        assert to_lists(fold.train) == [ROWS[user] for user in others]
        validated.add(tuple(fold.users))
    assert len(validated) == 4


def test_popularity_earns_the_users_high_ratings_of_the_most_liked_items():
    rows = [[0, 1, 2, 3]] * 40
    ratings = [[5, 4 - (user % 2), 4 if user % 8 == 0 else 1, 2] for user in range(40)]
    fold = make_online_fold(make_log(rows, ratings=ratings), OnlineProtocol(turns=2), "test")
    model = build_model("popularity")
    model.fit(fold.train, FitContext())
    played = run_episodes(ensure_policy(model, fold.train), fold.held_out)
    assert fold.train.n_items == 3
    assert played.compute_metric("return@1").tolist() == [1] * 4
    assert played.compute_metric("return@2").tolist() == (2 - fold.users % 2).tolist()
    assert played.average_by_turn() == {
        "return": [1, (2 - fold.users % 2).mean()],
        "present": [1, 1],
    }


def test_a_matrix_is_seen_only_by_the_test_and_the_quit_rule():
    rng = np.random.default_rng(0)
    data = make_log(ROWS, 50, ratings=[rng.integers(1, 6, len(row)) for row in ROWS])
    first, second = (replace(data, rewards=rng.integers(1, 6, (200, 50))) for _ in range(2))
    one, other = (make_online_fold(d, OnlineProtocol(), "test") for d in (first, second))
    np.testing.assert_array_equal(one.environment.responses, other.environment.responses)
    np.testing.assert_array_equal(one.validation.responses, one.environment.responses)
    np.testing.assert_array_equal(1 + 4 * one.held_out.responses, first.rewards)
    searched = make_online_fold(first, OnlineProtocol(), "validation").held_out
    np.testing.assert_array_equal(searched.responses, one.environment.responses)
    assert one.held_out.turns == 30


def test_logs_that_cannot_be_replayed_are_refused():
    with pytest.raises(InputError, match="20 users or more"):
        make_online_fold(make_log(ROWS[:19]), RULES, "test")
    with pytest.raises(InputError, match="rating of 4 or more"):
        make_online_fold(make_log(ROWS, ratings=[[1] * len(row) for row in ROWS]), RULES, "test")


def test_the_whole_episode_is_the_first_metric():
    assert list(RULES.metrics) == ["return@10", "return@5", "length"]
