"""No listed item, score or reason rests on fewer than `min_readers` other readers."""

import shutil
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from custom_models import Table
from hypothesis import given
from hypothesis import strategies as st

import recsweep
from recsweep import FitContext, Histories, InputError
from recsweep.algos.privacy import min_readers, support
from recsweep.algos.privacy.min_readers import Batch, compute_supported_scores
from recsweep.algos.privacy.support import Support
from recsweep.algos.privacy.supported_votes import sum_supported_votes
from recsweep.algos.registry import build_model
from recsweep.algos.sparse.tables import make_table
from recsweep.evaluation.ranking.served import ThresholdedModel

pytestmark = pytest.mark.filterwarnings("ignore:Too few items", "ignore:The model found too few")
ITEMS = 14


def log(**histories):
    rows = [(user, item) for user, items in histories.items() for item in items.split()]
    return pd.DataFrame(rows, columns=["user", "item"]).assign(time=range(len(rows)))


def make_readers(name, count, items):
    return {f"{name}{number}": items for number in range(count)}


def make_random_rows(rng, count, shortest=1):
    return [rng.permutation(ITEMS)[: rng.integers(shortest, 7)].tolist() for _ in range(count)]


def make_batch(train, rows, least):
    histories = Histories.from_lists(rows, ITEMS)
    allowed = histories.matrix().toarray() == 0
    return Batch.build(Support(train, least), histories, allowed, np.arange(ITEMS), 5)


def get_model_items(lists):
    return lists["item"][lists.source == "model"].tolist()


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_any_model_is_scored_from_the_supported_pairs_alone(seed, least):
    rng = np.random.default_rng(seed)
    log, rows, table = (
        make_random_rows(rng, 25),
        make_random_rows(rng, 6, 0),
        rng.random((ITEMS, ITEMS)),
    )
    shared = Counter(pair for row in log for pair in product(row, row))
    expected = np.full((len(rows), ITEMS), -np.inf)
    for (row, history), item in product(enumerate(rows), range(ITEMS)):
        terms = [table[had, item] for had in history if shared[had, item] >= least]
        if terms and item not in history:
            expected[row, item] = sum(terms)
    batch = make_batch(Histories.from_lists(log, ITEMS), rows, least)
    np.testing.assert_allclose(compute_supported_scores(Table(table), batch), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["item-knn", "ease", "blend"])
def test_a_models_own_masked_scores_equal_its_plain_ones_where_every_pair_is_supported(name):
    rng = np.random.default_rng(0)
    train = Histories.from_lists(
        [list(range(ITEMS))] * 3 + make_random_rows(rng, 40), ITEMS
    ).numbered()
    model = build_model(name, {"recency_decay": 0.8})
    model.fit(train, FitContext())
    batch = make_batch(train, make_random_rows(rng, 9), 3)
    plain = np.where(batch.allowed, model.score(batch.histories), -np.inf)
    np.testing.assert_allclose(compute_supported_scores(model, batch), plain, rtol=1e-4, atol=1e-6)


def test_a_long_list_of_candidates_is_cut_to_the_models_best(monkeypatch):
    monkeypatch.setattr(min_readers, "RESCORE_COUNT", 1)
    train = Histories.from_lists([list(range(ITEMS))] * 3, ITEMS)
    scores = compute_supported_scores(
        Table(np.tile(np.arange(ITEMS), (ITEMS, 1))), make_batch(train, [[13]], 3)
    )
    assert np.flatnonzero(scores[0] > 0).tolist() == list(range(3, 13))


def test_pairs_are_the_same_when_the_cache_overflows(monkeypatch):
    monkeypatch.setattr(support, "CACHE_BYTES", 32)
    monkeypatch.setattr(support, "COUNTS_PER_PASS", 2 * ITEMS)
    rng = np.random.default_rng(0)
    train = Histories.from_lists(make_random_rows(rng, 25), ITEMS)
    expected, found = (train.matrix().T @ train.matrix()).toarray() >= 3, Support(train, 3)
    for size in rng.integers(0, 9, 30):
        items = rng.integers(0, ITEMS, size)
        bits = np.unpackbits(found.get_pairs(items), axis=1, count=ITEMS)
        np.testing.assert_array_equal(bits, expected[items])


def test_no_voter_outweighs_the_third_and_an_unrelated_one_does_not_count():
    train = Histories.from_lists([[0, 1, 2], [0, 1, 2], [0, 1, 2], [0, 1], [1, 2]], ITEMS)
    voters = make_table(np.array([0, 4]), np.int32([3, 0, 4, 1]), np.float32([2, 100, 50, 5]), 5)
    scores = sum_supported_votes(make_batch(train, [[0]], 3), voters)
    assert scores[0, :3].tolist() == [-np.inf, 3 * 2, -np.inf]


SECRET = log(
    **make_readers("p", 5, "popular x y"),
    **make_readers("q", 4, "other z"),
    **make_readers("r", 3, "secret"),
    s0="popular x",
    t0="rare popular other secret y",
)
QUICK = ["item-knn", "user-knn", "ease", "blend"]


@pytest.mark.parametrize("name", QUICK)
def test_probes_do_not_reveal_one_readers_loans(name, tmp_path):
    saved = recsweep.fit(name, SECRET, out=tmp_path / "m")

    def get_lists(*history, **options):
        return saved.recommend(history=history, explain=True, scores=True, **options)

    assert "secret" in get_model_items(get_lists("rare", min_readers=1))
    assert get_model_items(get_lists("rare")) == []
    assert set(get_model_items(get_lists("popular", "other"))) == {"x", "y", "z"}
    pd.testing.assert_frame_equal(get_lists("popular", "rare"), get_lists("popular"))
    assert "rare" not in set(get_lists("x")["item"])
    reasons = get_lists("popular", "other").set_index("item").reason
    assert "other" not in reasons["y"]


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_a_group_is_extended_only_while_enough_readers_had_all_of_it(seed, min_count):
    rng = np.random.default_rng(seed)
    rows = make_random_rows(rng, 60)
    first, *candidates = rng.permutation(ITEMS).tolist()
    expected = []
    for item in candidates:
        if sum({first, *expected, item} <= set(row) for row in rows) >= min_count:
            expected.append(item)
    found = Support(Histories.from_lists(rows, ITEMS), min_count).extend_group([first], candidates)
    assert found == expected


@pytest.mark.parametrize("name", QUICK)
def test_a_reason_names_two_items_only_if_enough_readers_had_both(name, tmp_path):
    pairs = make_readers("p", 3, "a c") | make_readers("q", 3, "b c") | make_readers("r", 3, "d e")
    data = log(**pairs, **make_readers("s", 3, "a b c"))
    saved = recsweep.fit(name, data, out=tmp_path / "m")

    def count_named_items():
        return saved.recommend(history=["a", "b"], k=1, explain=True).reason[0].count("item ")

    assert count_named_items() == 2
    saved.erase("s0")
    assert count_named_items() == 1


@pytest.mark.parametrize("name", [*QUICK, "popularity"])
def test_an_erasure_shows_only_in_scores_while_the_order_holds(name, tmp_path):
    data = log(
        **make_readers("p", 12, "a b"), **make_readers("q", 6, "a c"), **make_readers("r", 3, "d")
    )
    saved = recsweep.fit(name, data, out=tmp_path / "m")

    def make_lists(**options):
        options["explain"] = True
        return [saved.similar_all(**options), saved.recommend(["p1", "r0"], **options)]

    before, scored_before = make_lists(), make_lists(scores=True)
    saved.erase("p0")
    recsweep.fit(name, data, out=saved.folder)
    assert all(map(pd.DataFrame.equals, before, make_lists()))
    assert not any(map(pd.DataFrame.equals, scored_before, make_lists(scores=True)))


def test_the_asking_user_is_not_one_of_the_readers(tmp_path):
    data = log(me="a b", **make_readers("p", 2, "a b c"), **make_readers("q", 3, "c"))
    saved = recsweep.fit("item-knn", data, out=tmp_path / "m")
    assert get_model_items(saved.recommend("me")) == []
    assert get_model_items(saved.recommend("me", min_readers=2)) == ["c"]


@pytest.mark.parametrize("name", [*QUICK, "popularity"])
def test_an_erased_reader_stops_counting_at_once(name, tmp_path):
    data = log(**make_readers("p", 3, "a b"), **make_readers("q", 5, "a c"))
    saved = recsweep.fit(name, data, out=tmp_path / "m")
    elsewhere = recsweep.load_model(saved.folder)
    assert set(elsewhere.recommend(history="a")["item"]) == {"b", "c"}
    saved.erase(["p0", "q0"])
    for model in (saved, elsewhere):
        assert model.recommend(history="a")["item"].tolist() == ["c"]
        assert (
            model.recommend(history="b", explain=True, scores=True)
            .reason.str.contains("4 readers|6 readers")
            .all()
        )


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_feedback_counts_only_once_the_model_is_fitted_on_it(name, tmp_path):
    saved = recsweep.fit(name, SECRET, out=tmp_path / "m")
    for user in ("new", "r0", "r1"):
        saved.feedback(user, ["rare", "secret"])
    saved.erase("s0")  # which writes the feedback into the histories
    for model in (saved, recsweep.load_model(saved.folder)):
        assert get_model_items(model.recommend(history="rare")) == []
    recsweep.fit(name, SECRET, out=saved.folder)
    assert get_model_items(saved.recommend(history="rare")) == ["secret"]


def test_low_ratings_are_no_support(tmp_path):
    data = log(**make_readers("p", 3, "a b"), q0="b").assign(rating=[5, 5, 5, 5, 5, 1, 5])
    saved = recsweep.fit("item-knn", data, out=tmp_path / "m", min_rating=3)
    assert get_model_items(saved.recommend(history="a")) == []


def test_a_log_too_small_for_any_list_says_why(tmp_path):
    saved = recsweep.fit("ease", log(a="x y", b="x"), out=tmp_path / "m")
    with pytest.warns(UserWarning, match="Only items that 3 or more readers had"):
        assert saved.recommend_all(explain=True).empty


def test_a_refit_keeps_a_higher_threshold_and_never_a_lower_one(tmp_path):
    def fit_threshold(**options):
        return recsweep.fit("popularity", SECRET, out=tmp_path / "m", **options).about.min_readers

    assert [fit_threshold(), fit_threshold(min_readers=1), fit_threshold()] == [3, 1, 3]
    assert [fit_threshold(min_readers=5), fit_threshold(), fit_threshold(min_readers=3)] == [
        5,
        5,
        3,
    ]
    shutil.rmtree(tmp_path / "m")
    with pytest.raises(InputError, match="min_readers must be"):
        fit_threshold(min_readers=0)


@pytest.mark.parametrize("name", [*QUICK, "popularity"])
def test_evaluation_ranks_as_the_saved_model_lists(name, tmp_path):
    data = recsweep.load_data("demo")
    saved = recsweep.fit(name, data, out=tmp_path / "m", threads=1, items="none")
    model = build_model(name)
    model.fit(data.histories, FitContext())
    shown = data.histories.take(slice(40))
    scores = ThresholdedModel(model, data.histories, 3, 10).score(shown)
    scores[shown.rows, shown.items] = -np.inf
    listed = saved.recommend(saved.users[:40])["item"].map(saved.items.index).to_numpy()
    best = -np.sort(-scores)[:, :10]
    np.testing.assert_allclose(np.take_along_axis(scores, listed.reshape(40, 10), 1), best, 1e-5)


def test_evaluate_names_the_threshold_and_applies_it():
    plain, served = (recsweep.evaluate("item-knn", "demo", min_readers=n).attrs for n in (1, 10))
    assert "readers" not in plain["protocol"] and "at least 10 readers" in served["protocol"]
    assert served["metrics"]["hr@10"]["mean"] < plain["metrics"]["hr@10"]["mean"]
    with pytest.raises(InputError, match="needs full ranking"):
        recsweep.evaluate("item-knn", "demo", ranking="sampled", min_readers=3)
