"""`hybrid` as a whole, on logs whose structure is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fitting import fit_and_score
from synthetic_logs import make_log

from recsweep import Histories, load_data
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.privacy.support import Support
from recsweep.algos.registry import build_model
from recsweep.core.context import FitContext
from recsweep.core.items import ItemFeatures
from recsweep.evaluation.registry import make_fold, make_protocol

SUBJECTS, PER_SUBJECT, USERS = 30, 40, 300
ITEMS = SUBJECTS * PER_SUBJECT
QUICK = {"epochs": 2, "embedding_size": 8}
RNG = np.random.default_rng(0)
# Each reader keeps to one subject, and most books have too few loans to show theirs.
ROWS = [(u % SUBJECTS + SUBJECTS * RNG.permutation(PER_SUBJECT)[:5]).tolist() for u in range(USERS)]
NOISE = [" ".join(f"w{word}" for word in RNG.integers(300, size=4)) for _ in range(ITEMS)]
COLUMNS = {
    "subjects": [f"Books; Subject {item % SUBJECTS}" for item in range(ITEMS)],
    "title": [f"{chr(0x4E00 + item % SUBJECTS) * 2}{chr(0x5E00 + item)}" for item in range(ITEMS)],
    "summary": NOISE,
}


@cache
def fit_hybrid(*columns, min_readers=1, sasrec=False):
    table = pd.DataFrame({"item": range(ITEMS), **{name: COLUMNS[name] for name in columns}})
    data = load_data(make_log(ROWS), items=table if columns else None)
    protocol = make_protocol(metrics=["hr@40"], min_readers=min_readers)
    fold = make_fold(data, protocol, "test")
    settings = QUICK | ({"sasrec": {"epochs": 1}} if sasrec else {})
    return *fit_and_score(build_model("hybrid", settings), fold, protocol), fold


@pytest.mark.parametrize("column", ["subjects", "title"])
def test_a_catalogue_finds_the_books_that_nobody_has_had(column):
    without, ours = fit_hybrid()[1].metrics, fit_hybrid(column, "summary")[1].metrics
    assert without["hr@40/targets=new"] == 0
    assert ours["hr@40/targets=new"] > 0.9
    assert ours["hr@40"] > 0.9 > 0.7 > without["hr@40"]


def test_a_catalogue_of_random_words_is_not_used():
    model, run, fold = fit_hybrid("summary")
    assert "'summary' did not predict" in " ".join(run.notes)
    assert run.metrics["hr@40"] == pytest.approx(fit_hybrid()[1].metrics["hr@40"], abs=0.04)
    assert (
        model.score(Histories.from_lists([[0]], ITEMS))[0, fold.train.n_items :] == -np.inf
    ).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_catalogue_of_only_borrowed_books_gives_new_ones_no_advantage(seed):
    """Within a subject all books are equally likely, and every new one is somebody's target."""
    borrowed = sorted({item for row in ROWS for item in row})
    table = pd.DataFrame({"item": borrowed, "subjects": np.take(COLUMNS["subjects"], borrowed)})
    protocol = make_protocol(metrics=["hr@10"])
    fold = make_fold(load_data(make_log(ROWS), items=table), protocol, "test")
    metrics = fit_and_score(build_model("hybrid", QUICK), fold, protocol, seed)[1].metrics
    chance = 10 / (len(borrowed) / SUBJECTS - 4)
    assert metrics["hr@10/targets=new"] < chance


def test_candidates_come_from_the_items_on_offer():
    model, _, fold = fit_hybrid("subjects", "summary")
    subjects = fold.features.columns["subjects"]
    allowed = subjects == subjects[np.argmax(subjects != subjects[0])]
    history = Histories.from_lists([[0]], ITEMS)
    assert model.score(history)[0, allowed].min() < -900
    assert model.score_among(history, allowed)[0, allowed].min() > -100


def test_the_catalogue_needs_no_readers():
    assert fit_hybrid("subjects", "summary", min_readers=3)[1].metrics["hr@40"] > 0.9


@pytest.mark.parametrize("options", [{}, {"min_readers": 3}, {"sasrec": True}], ids=str)
def test_the_state_rebuilds_the_model_and_rows_are_independent(options):
    model, _, fold = fit_hybrid("subjects", "summary", **options)
    copy = build_model("hybrid", model.config.model_dump())
    copy.load_state({name: np.array(array) for name, array in model.state().items()})
    histories = Histories.from_lists([[], [ITEMS - 1], fold.inputs[0], fold.inputs[1]], ITEMS)
    scores = model.score(histories)
    np.testing.assert_array_equal(copy.score(histories), scores)
    alone = model.score(histories.take(slice(2, 3)))[0]
    best = np.argsort(-alone)[:30]
    np.testing.assert_allclose(scores[2, best], alone[best], atol=1e-4)


@pytest.mark.parametrize("trained_for", [1, 3])
def test_under_a_threshold_no_score_shows_what_fewer_readers_borrowed(trained_for):
    """Two more readers borrow books that nobody had, and the tables are counted again."""
    model, _, fold = fit_hybrid("subjects", "summary", min_readers=trained_for)
    rows = [fold.train[row].tolist() for row in range(len(fold.train))] * 3
    secret = [ITEMS - 1, ITEMS - 2, ITEMS - 3]
    probes = Histories.from_lists([secret[:1], [*rows[0][:2], secret[0]], rows[1]], ITEMS)
    found = []
    # The logs are alike in all but who had which of those books, so their averages are the same.
    for extra in ([secret[0], secret[1]], [ITEMS - 4, secret[2]]):
        log = Histories.from_lists([*rows, extra, extra], ITEMS).numbered()
        context = FitContext(min_readers=trained_for)
        evidence = Evidence.from_log(log, model.pipeline.evidence.content, model.config, context)
        copy = build_model("hybrid", QUICK)
        copy.set_stages(replace(model.pipeline, evidence=evidence), model.reranker)
        batch = Batch.build(
            Support(log, 3), probes, np.ones((3, ITEMS), bool), np.arange(ITEMS), 10
        )
        found.append((copy.score_supported(batch), copy.score(probes)))
    np.testing.assert_allclose(found[0][0], found[1][0], atol=1e-4)
    assert abs(found[0][1][0, secret[1]] - found[1][1][0, secret[1]]) > 0.1


def test_reasons_name_a_value_that_the_books_really_share():
    model, _, fold = fit_hybrid("subjects", "summary")
    subjects = fold.features.columns["subjects"]
    history = Histories.from_lists([[0, int(np.argmax(subjects != subjects[0]))]], ITEMS)
    for item, reason in enumerate(model.explain(history, np.arange(2, ITEMS)), 2):
        # Every book has the subject "Books", which is therefore no reason.
        alike = [had for had in history.items.tolist() if subjects[had] == subjects[item]]
        assert reason.same == ({"subjects": alike[0]} if alike else {})


@pytest.mark.parametrize("split", ["leave-one-out", "time", "cold-start"])
@pytest.mark.parametrize("rows", [[[0]], [[0, 1]], [[0], [1], [2]], [[0, 1, 2], [2, 1, 0]] * 3])
def test_the_smallest_logs_can_be_fitted(rows, split):
    count = np.max(rows) + 1
    log = Histories.from_lists(rows, count).numbered()
    items = ItemFeatures({"title": np.array([""] * (count + 1), object)}, np.ones(count + 1, bool))
    model = build_model("hybrid", {"epochs": 1})
    model.fit(replace(log, times=np.zeros(len(log.items))), FitContext(split=split, items=items))
    scores = model.score(Histories.from_lists([[], [0]], count + 1))
    assert np.isfinite(scores[0, :count]).all()
    assert not np.isnan(scores).any()
