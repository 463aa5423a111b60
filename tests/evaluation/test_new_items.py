"""Items that training never saw: who may rank them, and that being listed gives nothing away."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from fitting import fit_and_score
from synthetic_logs import make_log, make_random_rows

import recsweep
from recsweep import InputError, Recommender, Settings, load_data
from recsweep.algos.registry import MODELS, build_model, get_model_class
from recsweep.core.trainer import Trainer, TrainerSettings
from recsweep.evaluation.ranking.fold import make_validation_fold
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.evaluation.ranking.served import ThresholdedModel
from recsweep.evaluation.registry import make_fold, make_protocol

SHELVES = 20
CONTENT_MODELS = [name for name in MODELS if get_model_class(name).ranks_new_items]


class SameShelf(Recommender):
    """Scores an item by how many of the history's items are on its shelf."""

    ranks_new_items = True
    fits: ClassVar[list] = []

    def fit(self, train, context):
        self.fits.append((train, context.items))
        shelves = (
            np.zeros(train.n_items) if context.items is None else context.items.columns["genre"]
        )
        self.same = (shelves[:, None] == shelves).astype(np.float32)

    def score(self, histories):
        return histories.matrix() @ self.same

    def score_supported(self, batch):
        return np.where(batch.allowed, self.score(batch.whole), -np.inf)

    def state(self):
        return {"same": self.same}

    def load_state(self, state):
        self.same = state["same"]


class ByPositionConfig(Settings):
    sign: int = 1


class ByPosition(SameShelf):
    """Tries to tell the held-out items from the others by their numbers."""

    Config = ByPositionConfig

    def fit(self, train, context):
        numbers = np.arange(len(context.items))
        self.scores = np.where(numbers < train.n_items, -1e6, self.config.sign * numbers)

    def score(self, histories):
        return np.tile(self.scores.astype(np.float32), (len(histories), 1))


def add_items(log, ids, genre=lambda item: f"shelf {item % SHELVES}"):
    table = pd.DataFrame({"item": ids, "genre": list(map(genre, ids))})
    return load_data(log, items=table)


@pytest.fixture
def small():
    """The targets are 6 (trained on), 7 (new) and 8 (new, no row). Nobody had 9 or 10."""
    log = make_log([[0, 1, 2, 6], [0, 2, 6, 7], [3, 4, 5, 8]])
    return add_items(log, [0, 1, 2, 3, 4, 6, 7, 9, 10], lambda item: "ab"[item in (3, 4, 9)])


def test_the_candidates_are_the_trained_the_listed_and_then_the_rest(small):
    fold = make_fold(small, make_protocol(), "test")
    ids = small.catalogue.ids[fold.items].astype(int).tolist()
    assert (ids[:7], sorted(ids[7:10]), ids[10:]) == (list(range(7)), [7, 9, 10], [8])
    assert fold.features.public.tolist() == [item != 5 for item in ids[:10]]
    assert fold.features.columns["genre"].tolist() == [
        "" if item == 5 else "ab"[item in (3, 4, 9)] for item in ids[:10]
    ]


def test_known_and_new_targets_are_scored_apart(small):
    options = {"metrics": "mrr,coverage@1,novelty@2,diversity@2,gini@2"}
    ours, plain = (recsweep.evaluate(m, small, **options).attrs for m in (SameShelf, "popularity"))

    def compute_mrr(first, last):
        return np.mean(1 / np.arange(first, last + 1))

    def get_means(summary):
        return [summary["metrics"][f"mrr/targets={kind}"]["mean"] for kind in ("known", "new")]

    # 6 ties with 7 and 10, and 7 with 1 and 10. Of the 8 items on offer, 8 has no row and is last.
    top = compute_mrr(1, 3)
    assert get_means(ours) == pytest.approx([top, (top + 1 / 8) / 2])
    assert get_means(plain)[1] == pytest.approx(compute_mrr(5, 8))
    assert ours["protocol"] == "leave-one-out, full ranking, with refit, with a catalogue"
    # Of the ten listable items, one user gets 9, one draws from 6, 7, 10 and one from 1, 7, 10.
    assert ours["metrics"]["coverage@1"]["mean"] == pytest.approx((1 + 2 / 3 + 2 * 5 / 9) / 10)
    assert all(np.isfinite(each["mean"]) for each in ours["metrics"].values())
    assert ours["metrics"]["diversity@2"]["mean"] == pytest.approx(1)


def test_sampled_ranking_agrees_where_the_sample_is_everything(small):
    model, _ = fit_and_score(
        SameShelf(Settings()), make_fold(small, make_protocol(), "test"), make_protocol()
    )
    full, sampled = (
        rank_targets(model, make_fold(small, make_protocol(ranking=ranking), "test"))
        for ranking in ("full", "sampled")
    )
    np.testing.assert_equal(sampled, full)


def test_exported_lists_name_items_that_nobody_had(small, tmp_path):
    recsweep.evaluate(SameShelf, small, export_lists=tmp_path / "lists.parquet", list_length=1)
    assert pd.read_parquet(tmp_path / "lists.parquet").set_index("user").item["2"] == "9"


def test_an_export_never_replaces_the_catalogue(tmp_path):
    (path := tmp_path / "books.csv").write_text("item,title\n1,Emma\n")
    with pytest.raises(InputError, match="it is the catalogue"):
        recsweep.evaluate("popularity", "demo", items=path, export_scores=path)


def test_a_loan_log_as_catalogue_offers_no_new_item(small):
    loans = small.to_frame().assign(genre="a")
    fold = make_fold(load_data(loans, items=loans), make_protocol(), "test")
    assert len(fold.features) == fold.train.n_items < fold.targets.n_items
    assert not fold.features.public.any()


def test_without_a_catalogue_a_content_model_sees_the_trained_items(small):
    scores = recsweep.evaluate(SameShelf, replace(small, catalogue=None)).attrs
    assert SameShelf.fits[-1][1] is None
    assert scores["metrics"]["hr@5/targets=new"]["mean"] == pytest.approx(0.5)
    assert "catalogue" not in scores["protocol"]


def test_under_min_readers_public_items_may_be_listed_and_only_supported_ones_fill_up(small):
    fold = make_fold(small, make_protocol(), "test")
    model, _ = fit_and_score(SameShelf(Settings()), fold, make_protocol())
    served = ThresholdedModel(model, fold.listable_train, 2, 10, fold.features.public)
    scores = served.score(replace(fold.inputs, n_items=10))[2]
    listed = {small.catalogue.ids[fold.items[i]]: s for i, s in enumerate(scores) if s > -np.inf}
    assert listed.keys() == {"9", "0", "2"}
    assert max(listed, key=listed.get) == "9"
    served = recsweep.evaluate(SameShelf, small, min_readers=2, metrics="hr@3").attrs["metrics"]
    assert served["hr@3/targets=new"]["mean"] == 0.5


def test_a_content_model_plays_the_interactive_split():
    rows = [[user % SHELVES + SHELVES * n for n in range(8)] for user in range(200)]
    data = add_items(make_log(rows), range(200))
    scores = recsweep.evaluate(
        SameShelf, data, split="interactive", turns=100, metrics="return@100"
    )
    train, features = SameShelf.fits[-1]
    assert len(features) == train.n_items == 160
    assert scores.value.item() > 7.5  # at random, 5


class StopsEarly(SameShelf):
    class Config(TrainerSettings):
        epochs: int = 2
        patience: int = 1

    def fit(self, train, context):
        super().fit(train, context)
        context.train(self, Idle(self.config.epochs))


class Idle(Trainer):
    def __init__(self, epochs):
        self.epochs = epochs

    def train_epoch(self, epoch):
        return {}

    def update_model(self):
        pass

    def state(self):
        return {}

    def load_state(self, state):
        pass


def test_early_stopping_and_the_refit_each_get_their_own_features(small):
    StopsEarly.fits.clear()
    recsweep.evaluate(StopsEarly, small)
    folds = [make_fold(small, make_protocol(), part) for part in ("validation", "test")]
    assert [train.n_items for train, _ in StopsEarly.fits] == [5, 7]
    for (_, features), fold in zip(StopsEarly.fits, folds, strict=True):
        np.testing.assert_equal(features.columns, fold.features.columns)


def test_a_saved_models_validation_fold_renumbers_its_features(small):
    fold = make_validation_fold(small.histories, make_protocol(), 0, small.catalogue.features)
    genres = small.catalogue.features.columns["genre"]
    assert (fold.train.n_items, len(fold.features)) == (7, 10)
    assert fold.features.columns["genre"].tolist() == genres[fold.items[:10]].tolist()


OLD, HELD_OUT, UNBORROWED, USERS = 100, 100, 100, 1500
ROWS = make_random_rows(USERS, OLD, (5, 6))
WORDS = np.random.default_rng(0).integers(0, SHELVES, OLD + HELD_OUT + UNBORROWED)


def make_new_target_log(seed, rows=ROWS):
    """Every target is new. Ids follow first appearance, and the features are random words."""
    rng = np.random.default_rng(seed)
    targets = OLD + rng.permutation(USERS) % HELD_OUT
    log = make_log([[*row, target] for row, target in zip(rows, targets.tolist(), strict=True)])
    return add_items(log, range(len(WORDS)), lambda item: f"word {WORDS[item]}")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_order_of_new_items_does_not_tell_the_held_out_ones(sign):
    scores = recsweep.evaluate(
        ByPosition, make_new_target_log(1), settings={"sign": sign}, metrics="hr@100"
    )
    # In the log's own order, this would be 0 or 1.
    assert scores.value[0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("name", [f"{__name__}:SameShelf", *CONTENT_MODELS])
def test_with_features_that_carry_no_signal_new_items_score_no_better_than_chance(name):
    scores = recsweep.evaluate(name, make_new_target_log(1), metrics="hr@30").attrs["metrics"]
    chance = 30 / (OLD + HELD_OUT + UNBORROWED - 5)
    assert scores["hr@30/targets=new"]["mean"] < chance + 4 * np.sqrt(chance / USERS)
    if name not in MODELS:
        assert scores["hr@30"]["mean"] == pytest.approx(chance, abs=4 * np.sqrt(chance / USERS))


@pytest.mark.parametrize("name", [f"{__name__}:SameShelf", *CONTENT_MODELS])
def test_changing_test_rows_changes_no_model_that_reads_the_catalogue(name):
    # Readers keep to neighbouring shelves, so that a model has a reason to use the catalogue.
    by_shelf = np.argsort(WORDS[:OLD])
    rows = [by_shelf[(user + np.arange(5)) % OLD].tolist() for user in range(USERS)]
    first = make_new_target_log(1, rows)
    # Other items are now the held-out ones, and one of them has no row.
    log = make_log([[*row, OLD + user % 7] for user, row in enumerate(rows)])
    ids = np.array([*map(str, range(OLD)), *map(str, range(250, 256)), "999"], object)
    table = pd.DataFrame({"item": first.catalogue.ids, **first.catalogue.columns})
    second = load_data(replace(log, item_ids=ids), items=table[::-1])
    folds = [make_fold(data, make_protocol(), "test") for data in (first, second)]
    np.testing.assert_equal(*(vars(fold.features) for fold in folds))
    (one, run), (other, its) = (
        fit_and_score(build_model(name, {}), f, make_protocol()) for f in folds
    )
    assert run.metrics != its.metrics
    np.testing.assert_equal(one.state(), other.state())
