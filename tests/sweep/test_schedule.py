"""Searches, racing and resuming, with scores whose truth is known."""

import itertools
import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from recsweep import FitContext
from recsweep.algos.registry import build_model
from recsweep.evaluation.ranking.splits import split_log
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.evaluation.run import run_once
from recsweep.statistics.seeds import summarise_seeds
from recsweep.sweep.storage.results import make_results_table

TOY = "toy_models:Toy"
SEARCH = {
    "seeds": 5,
    "trials": 10,
    "racing": True,
    "models": {"toy": {"model": TOY, "search": {"noise": {"low": 0, "high": 1}}}},
}
GRID = {
    "seeds": 5,
    "racing": True,
    "models": {"toy": {"model": TOY, "grid": {"noise": [0.1, 0.3, 1]}}},
}


def score_peak(settings, part, seed):
    """Best at noise 0.3."""
    luck = random.Random(f"{settings} {seed}").gauss(0, 0.005)
    return 0.9 - abs(settings.get("noise", 1) - 0.3) + luck


def get_final_trials(sweep):
    return [trial for trial in sweep.trials if trial.part == "test"]


def test_a_search_sees_only_validation_and_its_winner_gets_fresh_seeds(drive, tmp_path):
    def score_misleading(settings, part, seed):
        return score_peak(settings, part, seed) if part == "validation" else settings["noise"]

    sweep, ran = drive(SEARCH, tmp_path / "a", score_peak)
    _, misled = drive(SEARCH, tmp_path / "b", score_misleading)
    assert misled == ran
    tried = {trial.swept["noise"] for trial in sweep.trials}
    assert len(tried) == 10
    trials = [trial for trial in sweep.trials if trial.phase == "search"]
    scores = {
        noise: [t.run.metrics[sweep.objective] for t in trials if t.swept["noise"] == noise]
        for noise in tried
    }
    best = max(tried, key=lambda noise: np.mean(scores[noise]))
    assert {t.swept["noise"] for t in get_final_trials(sweep)} == {best}
    assert abs(best - 0.3) < min(abs(noise - 0.3) for noise in tried) + 0.01
    assert [key.part for key in ran[-6:]] == ["validation"] + ["test"] * 5
    searched = {trial.seed for trial in sweep.trials if trial.phase == "search"}
    assert len(searched) == 5 and not searched & {trial.seed for trial in get_final_trials(sweep)}
    assert sweep.test_scorings == 1


def test_optuna_learns_from_the_scores(drive, tmp_path):
    for best in (0.1, 0.9):

        def score_distance(settings, part, seed, best=best):
            return 1 - abs(settings["noise"] - best)

        sweep, _ = drive(SEARCH, tmp_path / str(best), score_distance, seeds=1, trials=40)
        late = [trial.swept["noise"] for trial in sweep.trials if trial.part == "validation"][20:]
        assert sum(abs(noise - best) < 0.25 for noise in late) >= 12  # 7 by chance


def test_the_default_sweep_proposes_by_the_scores_of_its_first_wave(drive, tmp_path):
    def list_proposals(sign):
        def score(settings, part, seed):
            return 0.5 + sign * (
                settings.get("agent_learning_rate", 0) + settings.get("epsilon", 0)
            )

        sweep, _ = drive("default", tmp_path / str(sign), score, seeds=1, models="chrl,gridworld")
        searched = [trial for trial in sweep.trials if trial.part == "validation"]
        return [[t.swept for t in searched if t.entry == name] for name in ("chrl", "gridworld")]

    for up, down in zip(list_proposals(1), list_proposals(-1), strict=True):
        assert up[:2] == down[:2] and up[2:] != down[2:]


def test_defaults_outside_the_space_can_win(drive, tmp_path):
    sweep, _ = drive(SEARCH, tmp_path, lambda s, *_: 1 - s["noise"], noise={"low": 0.5, "high": 1})
    assert {trial.swept["noise"] for trial in get_final_trials(sweep)} == {0}
    assert len({trial.swept["noise"] for trial in sweep.trials}) == 10


@pytest.mark.parametrize("kind", ["leave-one-out", "cold-start", "time"])
def test_changing_the_test_rows_changes_no_choice(drive, demo, tmp_path, kind):
    protocol, log = make_protocol(split=kind), demo.histories
    held_out = ~split_log(log, protocol, "test", 0).train
    items, rng = log.items.copy(), np.random.default_rng(0)
    for row, (start, end) in enumerate(itertools.pairwise(log.indptr)):
        at = start + np.flatnonzero(held_out[start:end])
        items[at] = rng.choice(np.setdiff1d(np.arange(log.n_items), log[row]), len(at), False)
    search = {"search": {"shrinkage": {"low": 0, "high": 50}, "asymmetry": {"low": 0, "high": 1}}}
    config = {"seeds": 3, "trials": 4, "wave": 2, "models": {"item-knn": search}}

    def make_table(data, directory):
        def score(settings, part, seed):
            model, fold = build_model("item-knn", settings), make_fold(data, protocol, part, seed)
            return run_once(model, fold, protocol, FitContext(seed)).metrics[protocol.metrics[0]]

        return make_results_table(
            drive(config, tmp_path / directory, score, data=data, split=kind)[0]
        )

    ours, theirs = (
        make_table(demo, "a"),
        make_table(replace(demo, histories=replace(log, items=items)), "b"),
    )
    assert list(ours.config) == list(theirs.config)
    assert list(ours.value != theirs.value) == list(ours.split == "test")


def test_a_failed_seed_is_shown_and_never_wins_a_search(drive, tmp_path):
    def score_or_fail(settings, part, seed):
        if settings["noise"]:
            return None if seed % 5 == 0 else 0.55
        return 0.5

    sweep, ran = drive(SEARCH, tmp_path, score_or_fail, noise=[0, 1])
    assert {trial.swept["noise"] for trial in get_final_trials(sweep)} == {0}
    assert sorted(Counter(ran).values())[-2:] == [1, 3]
    table = make_results_table(sweep).query("status == 'failed'")
    assert set(zip(table.seed, table.value, table.error, strict=True)) == {(10**6, 0, "crashed")}

    sweep, ran = drive(SEARCH, tmp_path, lambda *trial: 0.6, noise=[0, 1])
    assert [key.part for key in ran] == ["validation"] + ["test"] * 5
    assert sweep.test_scorings == 2


@pytest.mark.parametrize("config", [SEARCH, GRID], ids=["search", "grid"])
def test_results_depend_on_neither_concurrency_nor_interruptions(drive, tmp_path, config):
    calm, everything = drive(config, tmp_path / "calm", score_peak)
    ran, at_once = [], 1
    while len(ran) < len(everything):
        at_once += 2
        sweep, more = drive(
            config, tmp_path / "rough", score_peak, at_once, kill_after=at_once // 2
        )
        ran += more
        assert sweep.finished == (len(ran) == len(everything))
    assert sorted(ran) == sorted(everything)
    assert make_results_table(sweep).equals(make_results_table(calm))
    assert drive(config, tmp_path / "rough", score_peak)[1] == []


def test_racing_stops_and_marks_only_searched_configurations(drive, tmp_path):
    sweep, _ = drive(SEARCH, tmp_path / "search", score_peak)
    seeds = Counter((t.status, t.swept["noise"]) for t in sweep.trials if t.phase == "search")
    assert {(status, count) for (status, _), count in seeds.items()} == {("stopped", 3), ("ok", 5)}
    grid, _ = drive(GRID, tmp_path / "grid", score_peak)
    assert [(t.status, t.part) for t in grid.trials] == [("ok", "test")] * 15


def test_raising_seeds_or_budget_runs_only_what_is_new(drive, tmp_path):
    small, first = drive(SEARCH, tmp_path / "grown", score_peak, racing=False, trials=6)
    grown, second = drive(SEARCH, tmp_path / "grown", score_peak, racing=False)
    whole, _ = drive(SEARCH, tmp_path / "whole", score_peak, racing=False)
    assert make_results_table(grown).equals(make_results_table(whole))
    assert sum(key.part == "validation" for key in second) == 4 * 5
    scorings = len({get_final_trials(sweep)[0].swept["noise"] for sweep in (small, grown)})
    assert grown.test_scorings == scorings

    wider, third = drive(SEARCH, tmp_path / "grown", score_peak, racing=False, seeds=7)
    assert sum(key.part == "validation" for key in third) == 10 * 2
    assert len(set(first + second + third)) == len(first + second + third)
    assert [trial.seed for trial in get_final_trials(wider)] == list(range(7))
    assert wider.test_scorings == scorings + 1


def test_a_small_space_is_tried_once_over(drive, tmp_path):
    _, ran = drive(
        SEARCH, tmp_path, score_peak, seeds=1, trials=50, noise=[0, 1], categories=[1, 2, 3]
    )
    tried = [json.loads(key.settings) for key in ran if key.part == "validation"]
    assert sorted((each["noise"], each["categories"]) for each in tried) == [
        (noise, categories) for noise in (0, 1) for categories in (1, 2, 3)
    ]


@pytest.mark.parametrize(("split", "fits"), [("leave-one-out", 1), ("cold-start", 5)])
def test_an_unseeded_model_is_fitted_once_for_each_split(drive, tmp_path, split, fits):
    sweep, ran = drive({"models": ["popularity"]}, tmp_path, score_peak, seeds=5, split=split)
    assert len(ran) == fits
    assert [trial.seed for trial in sweep.trials] == list(range(5))


def test_validation_is_scored_where_something_is_chosen_by_it(drive, tmp_path):
    def list_validated(directory, **settings):
        models = GRID["models"] | {"ease": {"grid": {"regularization": [1, 2]}}, "popularity": {}}
        sweep, _ = drive(
            {"models": models, "seeds": 1}, tmp_path / directory, score_peak, **settings
        )
        return [trial.entry for trial in sweep.trials if trial.part == "validation"]

    assert list_validated("a") == ["ease", "ease", "popularity"]
    assert list_validated("b", validation=True) == ["toy"] * 3 + ["ease", "ease", "popularity"]


def test_a_loser_with_another_entrys_settings_is_no_second_look_at_the_test(drive, tmp_path):
    toy = {"model": "toy_models:Toy"}
    models = {"a": toy | {"search": {"noise": [0.3, 1]}}, "b": toy | {"settings": {"noise": 1}}}
    sweep, _ = drive({"seeds": 2, "models": models}, tmp_path, score_peak)
    assert {(t.entry, t.settings["noise"]) for t in get_final_trials(sweep)} == {
        ("a", 0.3),
        ("b", 1),
    }
    assert sweep.test_scorings == 1


def test_one_trial_of_each_model_runs_before_any_models_second(drive, tmp_path):
    models = {"fism": {"grid": {"epochs": [1, 2]}}, "nais": None, "lightgcn": None}
    _, ran = drive({"seeds": 2, "models": models}, tmp_path, lambda *_: 0.5)
    assert [key.model for key in ran[:3]] == list(models)
    assert len(ran) == len(set(ran)) > 3


@pytest.mark.parametrize("failing_seed_count", [1, 5])
def test_a_failed_seed_never_improves_negative_scores(drive, tmp_path, failing_seed_count):
    def score_negatively(settings, part, seed):
        if settings["noise"]:
            return None if seed % 5 < failing_seed_count else -0.55
        return -0.5

    sweep, _ = drive(SEARCH, tmp_path, score_negatively, noise=[0, 1])
    assert {trial.swept["noise"] for trial in get_final_trials(sweep)} == {0}
    if failing_seed_count == 1:
        table = make_results_table(sweep).query("status == 'failed' and metric == @sweep.objective")
        assert table.value.tolist() == [-0.55]
    summary = summarise_seeds([-10, -12, -16, None])
    assert (summary.values, summary.collapsed) == ([-10, -12, -16, -16], 2)
