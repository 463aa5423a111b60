"""What travels between a laptop and a head."""

import json
import pickle
from contextlib import closing

import pandas as pd
import pytest

from recsweep.cluster.request import load_plan, make_request
from recsweep.cluster.shipping import read_package_files
from recsweep.sweep.jobs import Outcome, RunKey
from recsweep.sweep.search.schedule import Schedule
from recsweep.sweep.storage.database import Database
from recsweep.tuning import plan_sweep


@pytest.fixture
def databases(tmp_path):
    for name in ("laptop", "head"):
        (tmp_path / name).touch()
    with closing(Database(tmp_path / "laptop")) as one, closing(Database(tmp_path / "head")) as two:
        one.create(), two.create()
        yield one, two


def test_a_request_holds_the_work_and_the_users_code_but_no_ids(databases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "shipped_reward.py").write_text("def reward(r):\n    import shipped_helper\n")
    for name in ("shipped_helper.py", "unrelated.py"):
        (tmp_path / name).touch()
    rows = [(f"patron{u}", f"title{(u * 3 + i) % 30}") for u in range(40) for i in range(6)]
    pd.DataFrame(rows, columns=["user", "item"]).to_csv("loans.csv", index=False)
    search = {"settings": {"reward": "shipped_reward:reward"}, "search": {"epochs": [1, 2]}}
    config = {"models": {"hrl": search}, "read": {"leave_out": ["patron7"]}}
    plan = plan_sweep(config, tmp_path / "loans.csv")
    laptop, head = databases
    here = Schedule(plan, laptop)

    request = make_request(plan, laptop)
    assert sorted(request.files) == ["shipped_helper.py", "shipped_reward.py"]
    for private in (b"patron", b"title", str(tmp_path).encode()):
        assert private not in pickle.dumps(request)
    head.merge(request.rows)
    there = Schedule(load_plan(request.plan), head)
    assert there.queue[0] == here.queue[0] and there.get_progress(1) == here.get_progress(1)


def test_the_package_travels_with_its_linked_directories():
    assert {"recsweep/algos/registry.py", "recsweep/envs/gridworld/environment.py"} <= set(
        read_package_files()
    )


def test_rows_arrive_once_and_a_failure_never_replaces_a_result(databases):
    laptop, head = databases
    keys = [RunKey("data", "model", "{}", "test", seed) for seed in range(3)]
    good, bad = Outcome("{}", b"\x00\xff"), Outcome(None, error="crashed", retry=True)
    laptop.add(keys[0], good, 3), head.add(keys[0], bad, 3), head.add(keys[1], bad, 3)
    first = head.export_rows()
    head.add(keys[1], good, 3)
    second = head.export_rows(after=first)
    head.add(keys[2], bad, 3)
    third = head.export_rows(after=second)
    assert [len(rows["runs"]) for rows in (first, second, third)] == [2, 1, 1]
    for rows in (first, second, third):
        laptop.merge(json.loads(json.dumps(rows)))
    assert dict(laptop.iter_outcomes(arrays=True)) == dict(
        zip(keys, (good, good, bad), strict=True)
    )
