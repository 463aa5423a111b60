"""The shortcuts for huge catalogues give the same places and lists as a pass over every item."""

import numpy as np
import pytest
from synthetic_logs import make_dated_log

from recsweep import FitContext
from recsweep.algos.registry import build_model
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.serving.ranking.top_k import ItemPool, select_top_k

SETTINGS = {"item-knn": {"neighbours": 3}, "user-knn": {"neighbours": 2}, "popularity": {}}


def disable_sparse_scores(model):
    class Plain(type(model)):
        def score(self, histories):
            return np.array(super().score(histories), order="C")

    plain = Plain(model.config)
    plain.load_state(model.state())
    return plain


@pytest.mark.parametrize("split", ["leave-one-out", "time"])
@pytest.mark.parametrize("name", SETTINGS)
def test_places_and_lists_are_those_of_the_plain_scores(name, split):
    fold = make_fold(make_dated_log(users=300, items=700), make_protocol(split=split), "test")
    model, train = build_model(name, SETTINGS[name]), fold.train
    model.fit(train, FitContext())
    plain = disable_sparse_scores(model)
    assert bool(model.score_sparse(train)) == (name != "popularity")
    assert plain.score_sparse(train) is None

    np.testing.assert_array_equal(rank_targets(model, fold), rank_targets(plain, fold))
    offer = ItemPool.from_items(
        np.random.default_rng(0).permutation(train.n_items)[50:], train.n_items
    )
    shown = train.where(train.ages > 0)
    for k in (1, 5, 40):
        quick, slow = (select_top_k(its, shown, train, offer, k) for its in (model, plain))
        np.testing.assert_array_equal(quick, slow)
