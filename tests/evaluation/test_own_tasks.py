"""A new task and a new user model work everywhere, with no change to the product."""

import re

import pytest
from sources import MODULES
from synthetic_logs import make_log

import recsweep
from recsweep import InputError
from recsweep.sweep.storage.directory import open_sweep

ROWS = [[0, 1, 2], [0, 1, 3], [0, 1, 4], [0, 2, 5], [0, 1, 2], [1, 0, 3], [0, 1, 4], [0, 3, 5]] * 5


def test_evaluate_scores_a_new_task():
    scores = recsweep.evaluate("popularity", make_log(ROWS), split="custom_tasks:FirstItemTask")
    assert scores.set_index("metric").value.to_dict() == {"accuracy": 0.5}
    assert scores.attrs["protocol"] == "custom_tasks:FirstItemTask, no refit"
    with pytest.raises(InputError, match="turns does not apply to the custom_tasks:FirstItemTask"):
        recsweep.evaluate("popularity", make_log(ROWS), split="custom_tasks:FirstItemTask", turns=3)


@pytest.mark.usefixtures("ray_running")
def test_a_new_task_is_swept_reported_and_fitted(tmp_path):
    protocol = {"split": "custom_tasks:FirstItemTask", "list_length": 2}
    config = {"protocol": protocol, "models": {"popularity": None}, "validation": True}
    results = recsweep.tune(config, make_log(ROWS), out=tmp_path / "sweep", seeds=2, cpus=1)
    assert set(results.status) == {"ok"}, open_sweep(tmp_path / "sweep").trials[0].error
    assert set(results.query("split == 'test'").value) == {1}
    assert "custom_tasks:FirstItemTask" in recsweep.report(tmp_path / "sweep").read_text()
    saved = recsweep.fit(data=make_log(ROWS), from_sweep=tmp_path / "sweep", out=tmp_path / "model")
    assert saved.about.model == "popularity"


@pytest.mark.parametrize("model", ["popularity", "bandit"])
def test_shipped_models_play_slates_with_a_stateful_user_model(model):
    data = make_log([[0, 1, 2, 3]] * 40)
    scores = recsweep.evaluate(model, data, split="custom_tasks:FatigueTask", turns=2)
    assert scores.set_index("metric").value.to_dict() == {"return@2": 2.5, "length": 2}


def test_only_a_tasks_own_package_tests_the_kind_of_task():
    check = rb'split [!=]= "interactive"|isinstance\(\w+, (Ranking|Online)(Fold|Protocol|Task)'
    assert [name for name, source in MODULES.items() if re.search(check, source)] == []
