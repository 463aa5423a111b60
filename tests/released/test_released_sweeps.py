"""Sweep directories of the releases open whole, and still give a report and a model."""

import json

import pandas as pd
import pytest

import recsweep
from recsweep import InputError
from recsweep.reporting.selection import select_winner
from recsweep.sweep.storage.database import open_database
from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.results import make_results_table

FINISHED = ["1/search", "1/cold-start", "2/search", "2/cold-start", "2/interactive"]
UNFINISHED = ["1/unfinished", "2/unfinished"]


@pytest.mark.parametrize("name", FINISHED)
def test_every_released_value_is_read(unpack, name):
    directory = unpack("sweeps", name) / "sweep"
    released = pd.read_parquet(directory / "results.parquet")
    found = [
        (trial.entry, trial.part, trial.seed, metric, value)
        for trial in open_sweep(directory).trials
        for metric, value in trial.run.metrics.items()
    ]
    columns = released[["entry", "split", "seed", "metric", "value"]]
    assert sorted(found) == sorted(columns.itertuples(index=False, name=None))


@pytest.mark.parametrize(("name", "trial_count"), [("1/search", 10), ("2/search", 8)])
def test_scores_for_each_user_are_read(unpack, name, trial_count):
    sweep = open_sweep(unpack("sweeps", name) / "sweep")
    assert sweep.finished and sweep.test_scorings == 1
    tests = [trial for trial in sweep.trials if trial.part == "test"]
    assert len(tests) == trial_count
    for trial in tests:
        assert trial.run.per_user["hr@10"].mean() == trial.run.metrics["hr@10"]
        assert len(trial.users) == len(trial.run.per_user["hr@10"])


@pytest.mark.parametrize("name", [*FINISHED, *UNFINISHED])
def test_the_report_names_every_entry(unpack, name):
    directory = unpack("sweeps", name)
    page = recsweep.report(directory / "sweep").read_text()
    for entry in json.loads((directory / "config.json").read_text())["models"]:
        assert entry in page


@pytest.mark.parametrize("name", FINISHED)
@pytest.mark.usefixtures("ray_running")
def test_the_winner_can_be_fitted(unpack, name):
    directory = unpack("sweeps", name)
    best = select_winner(open_sweep(directory / "sweep"))
    saved = recsweep.fit(from_sweep=directory / "sweep", out=directory / "model")
    assert saved.about.model == best.model
    assert len(saved.recommend(saved.users[0])) == 10


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_sweep_keeps_its_trials_and_has_no_winner(unpack, name):
    directory = unpack("sweeps", name)
    sweep = open_sweep(directory / "sweep")
    assert sweep.trials and not sweep.finished
    with pytest.raises(InputError, match="unfinished"):
        recsweep.fit(from_sweep=directory / "sweep", out=directory / "model")


@pytest.mark.usefixtures("ray_running")
@pytest.mark.parametrize("name", UNFINISHED)
def test_a_released_sweep_resumes_and_keeps_what_it_held(unpack, name):
    directory = unpack("sweeps", name)
    out, config = directory / "sweep", json.loads((directory / "config.json").read_text())
    held = open_sweep(out)
    [data] = held.data
    results = recsweep.tune(config, data.source, out=out, seeds=held.seeds, cpus=1)
    assert open_sweep(out).finished and set(results.status) == {"ok"}
    assert pd.read_parquet(out / "earlier/results-1.parquet").equals(make_results_table(held))
    with open_database(out / "trials.sqlite") as database:
        stored = [outcome for _, outcome in database.iter_outcomes(arrays=False)]
    assert {json.loads(outcome.record)["seconds"]["fit"] for outcome in stored} > {
        trial.run.seconds["fit"] for trial in held.trials
    }


def test_the_report_of_a_released_interactive_sweep_has_the_hash_of_its_log(unpack):
    page = recsweep.report(unpack("sweeps", "2/interactive") / "sweep").read_text()
    assert f"hash {recsweep.load_data('demo').digest}" in page
