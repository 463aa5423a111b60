"""No refit, the k-core, a user's own split and metrics, and exports."""

import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from synthetic_logs import make_dated_log, make_log, make_random_rows, seeds, to_lists

import recsweep
from recsweep import FitContext, InputError
from recsweep.algos.registry import build_model
from recsweep.evaluation.ranking.splits import filter_log
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.evaluation.run import run_once


def to_log_indices(fold, histories):
    return [fold.items[row].tolist() for row in to_lists(histories)]


def test_without_a_refit_the_validation_item_is_input_but_not_training_data():
    data, protocol = make_log([[0, 1, 2, 3], [3, 2, 1, 4, 0]]), make_protocol(refit=False)
    fold = make_fold(data, protocol, "test")
    assert to_log_indices(fold, fold.train) == [[0, 1], [3, 2, 1]]
    assert to_log_indices(fold, fold.inputs) == [[0, 1, 2], [3, 2, 1, 4]]
    assert to_log_indices(fold, fold.targets) == [[3], [0]]
    assert protocol.describe().endswith("no refit")


@pytest.mark.parametrize("split", ["leave-one-out", "cold-start", "time"])
def test_without_a_refit_test_and_validation_share_their_training_data(split):
    data, protocol = make_dated_log(users=200), make_protocol(split=split, refit=False)
    test, validation = (make_fold(data, protocol, part, 2) for part in ("test", "validation"))
    assert (to_lists(test.train), test.train.n_items) == (
        to_lists(validation.train),
        validation.train.n_items,
    )
    refitted = make_fold(data, make_protocol(split=split), "test", 2)
    for part in ("inputs", "targets"):
        ours, theirs = (to_log_indices(fold, getattr(fold, part)) for fold in (test, refitted))
        assert ours == theirs


@pytest.mark.parametrize("refit", [False, True])
def test_early_stopping_trains_a_second_time_only_for_a_refit(refit):
    protocol, unfitted = (
        make_protocol(refit=refit),
        build_model("fism", {"epochs": 3, "patience": 5}),
    )
    run = run_once(unfitted, make_fold(make_dated_log(), protocol, "test"), protocol, FitContext())
    assert ("early stopping" in run.stages) == refit
    assert len(run.curves["validation ndcg@10"]) == 3


@given(seed=seeds)
def test_the_k_core_is_what_peeling_one_at_a_time_leaves(seed):
    rows = make_random_rows(25, 25, (1, 8), seed)
    pairs = {(user, item) for user, row in enumerate(rows) for item in row}
    while weak := [
        pair
        for pair in pairs
        if min(sum(other[side] == pair[side] for other in pairs) for side in (0, 1)) < 3
    ]:
        pairs.remove(weak[0])
    core = filter_log(make_log(rows, 25).histories, make_protocol(split="cold-start", k_core=3))
    assert set(zip(core.rows, core.items, strict=True)) == pairs


def first_is_a_hit(lists):
    return lists.hits[:, 0]


def not_a_value_each(lists):
    return 1.0


def test_a_users_own_metric_gets_everyones_lists():
    own = f"{__name__}:first_is_a_hit@3"
    means = recsweep.evaluate("ease", "demo", metrics=[own, "HR@1", "coverage@3"]).attrs["metrics"]
    assert list(means) == [own, "hr@1", "coverage@3"]
    assert 0 < means[own]["mean"] == pytest.approx(means["hr@1"]["mean"])
    with pytest.raises(InputError, match="one finite value for each user"):
        recsweep.evaluate("ease", "demo", metrics=f"{__name__}:not_a_value_each")


def test_there_is_always_a_metric_that_can_be_the_objective():
    assert make_protocol(metrics="gini@5").metrics == ("ndcg@10", "gini@5")


def test_exports_are_in_the_users_own_ids_and_agree_with_the_scores(tmp_path):
    loans = recsweep.load_data("demo").to_frame()
    loans = loans.assign(user="=u" + loans.user, item="00" + loans.item)
    files = {"export_scores": tmp_path / "s.parquet", "export_lists": tmp_path / "l.parquet"}
    result = recsweep.evaluate("ease", loans, seeds=2, list_length=5, refit=False, **files)
    scores, listed = (pd.read_parquet(path) for path in files.values())
    assert scores.groupby("seed")["hr@5"].mean().tolist() == pytest.approx(
        result.attrs["metrics"]["hr@5"]["values"]
    )
    last = loans.groupby("user").item.last()
    assert listed.target.equals(listed.item == last[listed.user].to_numpy())
    hits = listed.groupby(["seed", "user"]).target.any()
    np.testing.assert_array_equal(hits, scores.set_index(["seed", "user"])["hr@5"][hits.index])
    assert all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in files.values())


def test_an_export_never_replaces_the_log(tmp_path):
    recsweep.load_data("demo").to_frame().to_csv(log := tmp_path / "loans.csv", index=False)
    with pytest.raises(InputError, match="it is the log"):
        recsweep.evaluate("popularity", f"mine={log}", export_scores=log)
