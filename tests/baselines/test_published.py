"""Scores on public data, against published ones and against another library's."""

import pytest

import recsweep

PLAIN_COSINE = {"neighbours": 100, "shrinkage": 0, "asymmetry": 0.5, "user_damping": 0}
TUNED = {"neighbours": 37, "shrinkage": 30, "asymmetry": 0.6034, "user_damping": 0.7074}


def mean(metric, model, data, **options):
    return recsweep.evaluate(model, data, threads=1, **options).attrs["metrics"][metric]["mean"]


def test_ml_1m_reaches_the_published_hit_rates(real_data):
    data = recsweep.load_data(real_data / "ml-1m" / "ratings_order.dat")
    assert mean("hr@10", "popularity", data, ranking="sampled") == pytest.approx(0.4536, abs=0.015)
    assert mean("hr@10", "item-knn", data, ranking="sampled", settings=TUNED) > 0.6694 - 0.015
    assert mean("hr@10", "ease", data, ranking="sampled") > 0.7192 - 0.015
    assert mean("hr@10", "fism", data, ranking="sampled", settings={"epochs": 4}) > 0.6647 - 0.015


def test_item_knn_on_goodbooks_with_its_defaults(real_data):
    data = real_data / "goodbooks" / "to_read.csv"
    assert mean("hr@10", "item-knn", data, ranking="sampled") >= 0.74


@pytest.mark.parametrize(
    ("model", "settings", "recbole"), [("ease", {}, 0.0737), ("item-knn", PLAIN_COSINE, 0.0643)]
)
def test_ml_100k_scores_as_in_recbole(real_data, model, settings, recbole):
    """RecBole's figures come from its models as `benchmarks/recbole_models.py` sets them."""
    ours = mean("ndcg@10", model, real_data / "ml-100k" / "u.data", settings=settings)
    assert ours == pytest.approx(recbole, abs=5e-4)
