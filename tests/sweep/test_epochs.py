"""Trials that train in epochs, on a real Ray: reports, checkpoints, pruning and time limits."""

import csv
import json
import re
import time
from pathlib import Path

import pytest
import ray
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.results import make_results_table
from recsweep.tuning import plan_sweep, run_trials

pytestmark = pytest.mark.usefixtures("ray_running")

LEARNER = "epoch_models:Learner"


@pytest.fixture
def sweep(demo, tmp_path):
    def run(entry, out="out", cpus=1, watch=lambda progress: None, **keys):
        settings = entry.get("settings", {}) | {"log_file": str(tmp_path / "log_file")}
        models = {"my/model": {"model": LEARNER} | entry | {"settings": settings}}
        plan = plan_sweep({"seeds": 1, "models": models} | keys, demo, cpus=cpus)
        run_trials(plan, tmp_path / out, watch)
        return open_sweep(tmp_path / out)

    (tmp_path / "log_file").touch()
    return run


def read_epochs(directory):
    """(epoch, seed, process) of every epoch that was trained."""
    lines = map(str.split, (directory / "log_file").read_text().splitlines())
    return [tuple(map(int, words[1:])) for words in lines if words[0] == "epoch"]


def read_scalars(run):
    events = EventAccumulator(str(run)).Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def get_results(sweep):
    return [(trial.run.metrics, trial.run.curves) for trial in sweep.trials]


def test_every_epoch_reaches_tensorboard_and_named_callbacks(sweep, tmp_path):
    entry = {"settings": {"epochs": 4, "at": 2, "fault": "report"}, "grid": {"rate": [0.5]}}
    callbacks = {"epoch_models:Notes": {"path": str(tmp_path / "notes")}}
    callbacks["ray.tune.logger:CSVLoggerCallback"] = None
    done = sweep(entry, seeds=2, callbacks=callbacks)

    runs = sorted((tmp_path / "out/tensorboard/my_model/demo_generated/rate=0.5").iterdir())
    assert [run.name[:-7] for run in runs] == ["test-seed0", "test-seed1"]
    for run, trial in zip(runs, done.trials, strict=True):
        shown = read_scalars(run)
        assert shown["loss"] == [(n, pytest.approx(x)) for n, x in trial.run.curves["loss"]]
        assert shown["score/ndcg@10"] == [(0, pytest.approx(trial.run.metrics["ndcg@10"]))]
        assert shown["own"] == [(3, 7)]

    notes = [json.loads(line) for line in (tmp_path / "notes").read_text().splitlines()]
    first = [note for note in notes if note["trial"].endswith(runs[0].name)]
    assert [note.get("epoch") for note in first] == [1, 2, None, 3, 4, None, None]
    assert first[-2]["ndcg_at_10"] == done.trials[0].run.metrics["ndcg@10"]
    assert sum("complete" in note for note in notes) == 2
    assert len(list((tmp_path / "out/callbacks").glob("*/progress.csv"))) == 2
    assert "notes" not in json.dumps(done.config)


def test_documented_loggers_record_every_epoch_and_the_final_metrics(sweep, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow

    page = (Path(__file__).parents[2] / "docs/sweeps.md").read_text()
    callbacks = yaml.safe_load(re.search(r"```yaml\n(callbacks:.*?)```", page, re.DOTALL)[1])
    entry = {"settings": {"epochs": 3, "at": 1, "fault": "report"}, "grid": {"rate": [0.5]}}
    done = sweep(entry, seeds=2, **callbacks)
    expected = [
        ([loss for _, loss in trial.run.curves["loss"]], [trial.run.metrics["ndcg@10"]], [7])
        for trial in done.trials
    ]
    names = ("loss", "ndcg_at_10", "own")

    logged = []
    for path in (tmp_path / "out/callbacks").glob("*/progress.csv"):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        logged.append(tuple([float(row[name]) for row in rows if row[name]] for name in names))
    assert sorted(logged) == sorted(expected)

    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("loans").experiment_id])
    runs = sorted(runs, key=lambda run: run.data.params["seed"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2
    assert all(run.data.params["settings/rate"] == "0.5" for run in runs)
    assert expected == [
        tuple([m.value for m in client.get_metric_history(run.info.run_id, n)] for n in names)
        for run in runs
    ]


@pytest.mark.slow
@pytest.mark.parametrize("staged", [False, True], ids=["own trainer", "shared stage"])
def test_a_killed_trial_goes_on_from_its_checkpoint(sweep, tmp_path, staged):
    entry = {"settings": {"staged": staged, "fault": "die", "at": 19}, "grid": {"tag": [0, 1]}}
    rough = sweep(entry, cpus=2)
    assert "fault" in (tmp_path / "log_file").read_text()
    assert len(read_epochs(tmp_path)) == (20 if staged else 40) + 1
    assert get_results(rough) == get_results(sweep(entry, "calm"))
    assert not (tmp_path / "out/cache").exists()


@pytest.mark.slow
def test_so_does_one_whose_sweep_was_stopped_and_its_curves_were_live(sweep, tmp_path):
    entry = {"settings": {"fault": "wait", "at": 19, "pause": 0.3}}

    def interrupt(progress):
        runs = list(tmp_path.glob("out/tensorboard/*/*/*"))
        if runs and len(read_scalars(runs[0]).get("loss", ())) == 19:
            assert progress.longest.endswith(runs[0].name) and progress.longest_seconds > 0
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept_as_in_a_notebook:
        sweep(entry, watch=interrupt)
    deadline = time.monotonic() + 60
    while ray.available_resources().get("CPU") != ray.cluster_resources()["CPU"]:
        assert time.monotonic() < deadline, f"a worker outlived {kept_as_in_a_notebook}"
        time.sleep(0.1)
    rough = sweep(entry)
    [run] = tmp_path.glob("out/tensorboard/*/*/*")
    assert [step for step, _ in read_scalars(run)["loss"]] == [*range(1, 20), 19, 20]
    assert [epoch for epoch, *_ in read_epochs(tmp_path)] == [*range(19), 18, 19]
    assert get_results(rough) == get_results(sweep(entry, "calm"))


@pytest.mark.slow
def test_a_trial_that_hangs_fails_at_its_time_limit_and_the_rest_go_on(sweep, tmp_path):
    done = sweep({"settings": {"epochs": 2, "at": 1, "fault": "hang"}}, seeds=2, time_limit=8)
    assert [t.error for t in done.trials] == ["The trial passed its time limit of 8 seconds.", ""]
    assert [(epoch, seed) for epoch, seed, _ in read_epochs(tmp_path)] == [(0, 0), (0, 1), (1, 1)]


def test_after_a_device_error_the_retry_gets_a_fresh_process(sweep, tmp_path):
    done = sweep({"settings": {"epochs": 3, "at": 1, "fault": "device"}}, seeds=5)
    assert [trial.status for trial in done.trials] == ["ok"] * 5
    assert len(read_epochs(tmp_path)) == 15 and len({pid for *_, pid in read_epochs(tmp_path)}) == 2


@pytest.mark.slow
def test_pruning_is_the_same_on_any_number_of_workers_which_outlast_its_waves(sweep, tmp_path):
    entry = {"settings": {"epochs": 12}, "search": {"rate": {"low": 0.001, "high": 1, "log": True}}}
    keys = {"seeds": 2, "trials": 9, "wave": 3, "prune_after": 6}
    together = sweep(entry, "together", cpus=3, **keys)
    assert len({pid for *_, pid in read_epochs(tmp_path)}) <= 3
    assert make_results_table(sweep(entry, "alone", **keys)).equals(make_results_table(together))

    pruned = [trial for trial in together.trials if trial.status == "stopped"]
    winner = together.trials[[trial.part for trial in together.trials].index("test")]
    assert pruned and all(trial.swept["rate"] < winner.swept["rate"] for trial in pruned)
    for trial in pruned:
        assert trial.seed == 10**6
        assert 6 <= len(trial.run.curves["loss"]) == trial.run.diagnostics["pruned_epoch"]
    assert any(len(trial.run.curves["loss"]) < 12 for trial in pruned)


def test_a_class_that_workers_cannot_import_is_swept(demo, tmp_path):
    from epoch_models import Learner, LearnerConfig

    class Reversed(Learner):
        class Config(LearnerConfig):
            sign: int = 1

        def score(self, histories):
            return self.config.sign * super().score(histories)

    models = {"mine": {"model": Reversed, "grid": {"sign": [1, -1]}}, Learner: None}
    run_trials(plan_sweep({"seeds": 1, "models": models}, demo, cpus=1), tmp_path, print)
    plain, reverse, imported = (trial.run.metrics for trial in open_sweep(tmp_path).trials[:3])
    assert plain["ndcg@10"] > reverse["ndcg@10"] and imported["ndcg@10"] > 0
