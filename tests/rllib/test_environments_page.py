"""`make_env` and `rule: ppo`, as docs/environments.md shows them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checkerboard import make_checkerboard
from gymnasium.utils.env_checker import check_env

import recsweep
from recsweep import FitContext, InputError
from recsweep.algos.registry import build_model
from recsweep.sweep.storage.directory import open_sweep

PAGE = (Path(__file__).parents[2] / "docs/environments.md").read_text()
SHARED, *EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
ANSWER = """
import sys
sys.modules["ray"] = None
import recsweep
for directory in sys.argv[2:]:
    assert len(recsweep.load_model(directory).recommend(sys.argv[1]))
"""


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda code: code.split('"')[1])
def test_stock_ppo_learns_on_each_environment(example, ray_running, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    names = {}
    exec(SHARED + example, names)
    check_env(names["env"], skip_render_check=True)
    first, *_, last = names["returns"]
    assert last > first + 0.1 * abs(first)


@pytest.mark.slow
def test_ppo_is_swept_and_saved_like_any_entry_and_answers_without_ray(ray_running, tmp_path):
    (config,) = re.findall(r"```yaml\n(# ppo.yaml.*?)```", PAGE, re.DOTALL)
    (tmp_path / "ppo.yaml").write_text(config)
    data = make_checkerboard()
    recsweep.tune(tmp_path / "ppo.yaml", data, out=tmp_path / "sweep", seeds=1, cpus=1)
    trials = {trial.entry: trial for trial in open_sweep(tmp_path / "sweep").trials}
    for name in ("chrl", "gridworld"):
        ppo = trials[f"{name}-ppo"]
        assert len(ppo.run.curves["return"]) > 1 and ppo.run.curves != trials[name].run.curves
        assert ppo.run.metrics["hr@10"] > 0
        recsweep.fit(name, data, out=tmp_path / name, settings=ppo.settings)
    directories = [tmp_path / "chrl", tmp_path / "gridworld"]
    subprocess.run([sys.executable, "-c", ANSWER, str(data.user_ids[0]), *directories], check=True)


def test_the_gridworld_is_the_one_that_the_model_learns_in(ray_running):
    data, settings = make_checkerboard(), {"grid_size": 3, "moves": 8}
    model = build_model("gridworld", settings | {"epochs": 1})
    model.fit(data.histories, FitContext(seed=2))
    rewards = recsweep.make_env("gridworld", data, seed=2, **settings).rewards
    assert rewards.any() and np.array_equal(rewards, model.rewards)


def test_history_revision_takes_any_base():
    env = recsweep.make_env("history-revision", make_checkerboard(), base="ease", reward="ranking")
    env.reset(seed=0)
    assert env.step(0)[1:3] == (0, True)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gridwold", {}, "Did you mean 'gridworld'"),
        ("gridworld", {"discount": 0.5}, "'discount' is not a setting of this environment"),
        ("gridworld", {"grid_size": 1}, "grid_size"),
        ("history-revision", {"agent_epochs": 2}, "'agent_epochs' is not a setting"),
    ],
)
def test_bad_names_and_settings_are_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        recsweep.make_env(name, make_checkerboard(), **settings)
