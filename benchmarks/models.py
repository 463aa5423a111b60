"""One model on one input, through Python: fit, both rankings, save, load, lists and feedback."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
from inputs import read_fold
from measure import Cost
from settings import PEER_SETTINGS, REVISE_FOR_EACH_CANDIDATE, SEARCH_ALL_USERS, get_quick_settings
from steps import measure_cost, record, time_batches, time_median

import recsweep
from recsweep.algos.registry import build_model, get_model_class
from recsweep.data.interactions import Interactions
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.scoring import USERS_PER_SAMPLED_BATCH, rank_targets
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.runtime.local import local_ray
from recsweep.serving.saved import ModelService, get_pending_limit

REVISED_LOANS, SEARCHING_USERS = 30_000, 512
ATTENDED_PAIRS = 3e8
"""Of history items and catalogue items, where these are too many for users to share any."""
HUGE_CATALOGUE = 50_000
LONG_HISTORY = 100


def time_model(subject, directory):
    (name, settings), fold = get_quick_settings(subject), read_fold(directory)
    # An epoch on every target costs the square of a history's length.
    if name == "nais" and fold.train.lengths.mean() > LONG_HISTORY:
        settings["targets"] = "last"
    if "targets" in settings:
        record("settings", note="targets=last")
    unfitted = build_model(name, settings)
    try:
        unfitted.check(fold.train)
    except recsweep.InputError as error:
        record("settings", note=f"refused: {str(error).split(' for ')[0]}")
        return
    with tempfile.TemporaryDirectory() as temp_dir, ExitStack() as stack:
        directories = (Path(temp_dir, str(number)) for number in count())
        if unfitted.needs_ray:
            stack.enter_context(local_ray())
        _run_warm_up(name, settings, next(directories))
        data = _make_log(fold.train)
        model, directory, fit, save = time_median(
            lambda: time_fit(name, settings, data, next(directories))
        )[1]
        record("fit", fit)
        record("save", save)
        full = replace(fold, negatives=None)
        _time_ranking("full ranking", model, full, batch := _choose_batch_size(name, model, full))
        if subject not in PEER_SETTINGS:
            _time_ranking("sampled ranking", model, fold, _choose_batch_size(name, model, fold))
        del model
        time_saved_model(directory, None if subject in PEER_SETTINGS else batch)


def _run_warm_up(name, settings, directory):
    """Imports and compiled code are loaded once in a process: the commands' times include them."""
    fold = make_fold(recsweep.load_data("demo"), make_protocol(ranking="sampled"), "test")
    model = time_fit(name, settings, _make_log(fold.train), directory)[0]
    for negatives in (None, fold.negatives):
        rank_targets(model, _take_users(replace(fold, negatives=negatives), slice(128)))
    saved = recsweep.load_model(directory)
    saved.feedback("0", saved.recommend("0", explain=True)["item"][0])


def _make_log(train):
    ids = (np.arange(size).astype(str).astype(object) for size in (len(train), train.n_items))
    return Interactions("log", train, *ids)


def time_fit(name, settings, data, directory, items=None):
    """Return the model from `recsweep.fit`, `directory`, the training cost and the other cost."""
    model_type, trained = get_model_class(name), []
    train = model_type.fit

    def measure_fit(model, *arguments):
        with measure_cost() as cost:
            train(model, *arguments)
        trained.append((model, cost))

    with patch.object(model_type, "fit", measure_fit), measure_cost() as total:
        options = {"settings": settings, "items": items, "threads": 1, "device": "cpu"}
        recsweep.fit(name, data, out=directory, **options)
    model, fit = trained[-1][0], Cost(peak_mb=max(cost.peak_mb for _, cost in trained))
    fit.wall, fit.cpu = np.sum([(cost.wall, cost.cpu) for _, cost in trained], axis=0).tolist()
    return (
        model,
        directory,
        fit,
        replace(total, wall=total.wall - fit.wall, cpu=total.cpu - fit.cpu),
    )


def _choose_batch_size(name, model, fold):
    """As many users as the product ranks at a time, or fewer where one batch would take long."""
    n_items, full = fold.train.n_items, fold.negatives is None
    users = model.scores_per_batch // n_items if full else USERS_PER_SAMPLED_BATCH
    if name in SEARCH_ALL_USERS:
        users = min(users, SEARCHING_USERS)
    loans = REVISED_LOANS if name in REVISE_FOR_EACH_CANDIDATE else np.inf
    if full and n_items > HUGE_CATALOGUE and name in ("nais", *REVISE_FOR_EACH_CANDIDATE):
        loans = ATTENDED_PAIRS / n_items
    return max(1, int(min(users, loans / fold.inputs.lengths.mean())))


def _take_users(fold, rows):
    negatives = None if fold.negatives is None else fold.negatives[rows]
    inputs, targets = fold.inputs.take(rows), fold.targets.take(rows)
    return replace(fold, inputs=inputs, targets=targets, negatives=negatives)


def _time_ranking(step, model, fold, batch):
    def compute_hits(rows):
        subset = _take_users(fold, rows)
        return compute_metric("hr@10", rank_targets(model, subset), subset.targets)

    cost, results, fields = time_batches(compute_hits, len(fold.users), batch)
    record(step, cost, **(fields or {"score": np.concatenate(results).mean()}))


def time_saved_model(directory, batch):
    """Time the saved model's operations; with `batch=None`, only those that the peers have."""
    cost, saved = time_median(lambda: recsweep.load_model(directory))
    record("load", cost)
    user_ids, rng = saved.users, np.random.default_rng(0)
    users = (user_ids[rng.integers(len(user_ids))] for _ in count())
    saved.recommend(next(users))
    threshold = {} if batch else {"min_readers": 1}  # the peers have none
    record("one list", time_median(lambda: saved.recommend(next(users), **threshold))[0])
    if not batch:
        return
    record("explained list", time_median(lambda: saved.recommend(next(users), explain=True))[0])
    cost, _, fields = time_batches(
        lambda rows: saved.recommend(user_ids[rows]), len(user_ids), batch
    )
    record("all lists", cost, **fields)

    # A mean, since the last call merges the pending feedback into the saved arrays.
    items = rng.choice(
        saved.items, get_pending_limit(ModelService(directory).load_current()[1])
    ).tolist()
    with measure_cost() as cost:
        for item in items:
            saved.feedback(next(users), item)
    record("feedback", cost.scale(1 / len(items)))
