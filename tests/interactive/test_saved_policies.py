"""Policies as saved models, and in a sweep."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from checkerboard import ITEMS, USERS, make_checkerboard
from quick_policies import QUICK, fit_policy

import recsweep
from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol

pytestmark = pytest.mark.usefixtures("ray_running")

VISIT = """
import json, sys
sys.modules["ray"] = None
import recsweep
visits = []
for directory in sys.argv[1:]:
    model = recsweep.load_model(directory)
    model.feedback("newcomer", ["001"])
    visits.append([])
    for turn in range(8):
        [item] = model.recommend("newcomer", k=1)["item"]
        model.feedback("newcomer", disliked=[item])
        visits[-1].append(item)
print(json.dumps(visits))
"""


def test_a_real_user_is_taken_through_a_saved_policy_in_a_fresh_process_without_ray(tmp_path):
    names = ["bandit", "diverse", "gridworld-online", "ppo", "hierarchical"]
    for name in names:
        rules = {"turns": 5, "quit": "boredom"}
        recsweep.fit(name, make_checkerboard(), out=tmp_path / name, settings=QUICK[name], **rules)
    directories = [tmp_path / name for name in names]
    done = subprocess.run([sys.executable, "-c", VISIT, *directories], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert [len({"001", *visit}) for visit in json.loads(done.stdout)] == [9] * len(names)


@pytest.mark.parametrize("name", ["bandit", "ppo", "hierarchical"])
def test_a_forgotten_users_predicted_rewards_are_dropped(name):
    data = replace(make_checkerboard(), rewards=np.full((USERS, ITEMS), 3.0))
    policy = fit_policy(make_online_fold(data, OnlineProtocol(quit="none", turns=3), "test"), name)
    own = policy.state()["posterior.priors"][7].copy()
    policy.forget(7)
    assert not (policy.state()["posterior.priors"] == own).all(1).any()


def test_rllibs_keys_are_swept_and_reach_the_algorithm(tmp_path):
    fixed = QUICK["ppo"] | {"epochs": 2}
    config = {
        "protocol": {"split": "interactive", "turns": 6},
        "models": {"ppo": {"settings": fixed, "grid": {"lr": [1e-9, 0.3]}}},
    }
    results = recsweep.tune(config, make_checkerboard(), out=tmp_path / "sweep", seeds=1, cpus=1)
    assert results.value[results.metric == "return@6"].nunique() == 2
