"""Running the papers' configs together."""

import json

import pytest

from recsweep import InputError, load_data
from recsweep.cli.app import main
from recsweep.reproduction import reproduce
from recsweep.sweep.jobs import Outcome
from recsweep.sweep.search.schedule import Schedule
from recsweep.sweep.storage.lock import lock_directory
from recsweep.sweep.storage.reuse import reuse_runs
from recsweep.tuning import plan_sweep

METRICS = {"ndcg@10": 0.5, "hr@10": 0.5}
DONE = Outcome(json.dumps({"metrics": METRICS, "curves": {}, "diagnostics": {}, "device": "cpu"}))


@pytest.fixture(scope="module")
def demo():
    return load_data("demo")


@pytest.mark.parametrize(
    ("other", "changes", "outcome", "reused"),
    [
        ({}, {}, DONE, 2),
        ({"seeds": 1}, {}, DONE, 1),
        ({}, {}, Outcome(None, error="crashed", retry=True), 0),
        ({}, {"code": "older"}, DONE, 0),
        ({"protocol": {"ranking": "sampled"}}, {}, DONE, 0),
        ({"objective": "hr@10"}, {}, DONE, 0),
        ({"models": {"fism": {"settings": {"epochs": 1}}}}, {}, DONE, 0),
    ],
)
def test_only_completed_runs_of_the_same_work_are_reused(
    demo, tmp_path, other, changes, outcome, reused
):
    config = {"models": ["fism"], "seeds": 2}
    theirs, ours = plan_sweep(config | other, demo), plan_sweep(config, demo)
    vars(theirs.studies[0].configurations[0]).update(changes)
    with lock_directory(tmp_path / "theirs", theirs) as database:
        schedule = Schedule(theirs, database)
        while not schedule.finished:
            schedule.finish(schedule.queue.popleft(), outcome, 1.0)
    with lock_directory(tmp_path / "ours", ours) as database:
        reuse_runs(ours, database, [tmp_path / "absent", tmp_path / "theirs"])
        assert len(list(database.iter_outcomes(arrays=False))) == reused


def test_one_command_plans_every_result_with_the_audit_first(tmp_path, capsys):
    data = [f"--data={name}=demo" for name in ("school-like", "goodbooks", "ml-100k", "ml-1m")]
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", *data, "--out", str(tmp_path), "--dry-run"])
    lines = capsys.readouterr().out.splitlines()
    assert stop.value.code == 0
    assert [line.rpartition("/")[2][:-1] for line in lines if line.startswith("The directory")] == [
        *("audit", "chrl-rates", *(f"chrl-table{number}" for number in range(3, 8))),
        *("gridworld-curves", "gridworld-table"),
    ]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [((["chrl-tabel4"],), "'chrl-table4'"), (((), {"school": "x.csv"}), "'school-like'")],
)
def test_a_mistyped_name_is_refused_before_anything_runs(arguments, hint):
    with pytest.raises(InputError, match=f"Did you mean {hint}"):
        reproduce(*arguments)
