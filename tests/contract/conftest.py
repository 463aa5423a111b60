"""Every registered model, fitted twice on a checkerboard: once as evaluated, once as saved."""

import shutil
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from checkerboard import make_checkerboard
from fitting import fit_and_score

import recsweep
from recsweep.algos.registry import MODELS, build_model
from recsweep.evaluation.registry import make_fold, make_protocol

SEED = 3
_NAIS = {"epochs": 12, "learning_rate": 0.1, "batch_size": 64}
_REVISER = {**_NAIS, "agent_epochs": 2, "joint_epochs": 1}
_GRID = {"grid_size": 4, "candidates": 200, "epochs": 5}
_SEQUENTIAL = {"epochs": 12, "patience": None}
TINY = {
    "fism": {"epochs": 12, "learning_rate": 0.1, "batch_size": 128},
    "lightgcn": {"embedding_size": 8},
    "nais": _NAIS,
    "sasrec": _SEQUENTIAL,
    "gru4rec": _SEQUENTIAL,
    "hrl": _REVISER,
    "chrl": {**_REVISER, "categories": 8},
    # Without the fallback, so that the revising path is the one under test.
    "chrl-plus": {"agent_epochs": 4, "episodes_per_epoch": 256, "fallback": False},
    "gridworld": _GRID,
    "gridworld-plus": {**_GRID, "simulated_users": 200},
}


@pytest.fixture(scope="session")
def fit_once(request, tmp_path_factory):
    data = make_checkerboard()
    fold = make_fold(data, make_protocol(), "test")
    # The saved model is given the fold's training part as its whole log, under the fold's numbers.
    assert (len(fold.train), fold.train.n_items) == (len(data.user_ids), len(data.item_ids))
    log = replace(data, histories=fold.train, user_ids=np.array(data.user_ids))

    @cache
    def fit_cached(name):
        settings = TINY.get(name, {})
        model = build_model(name, settings)
        if model.needs_ray:
            request.getfixturevalue("ray_running")
        # hybrid learns for the threshold of readers, which is 3 in a saved model.
        protocol = make_protocol(min_readers=3 if name == "hybrid" else 1)
        model, run = fit_and_score(model, fold, protocol, SEED)
        directory = tmp_path_factory.mktemp(name) / "model"
        recsweep.fit(
            name, log, out=directory, settings=settings, seed=SEED, threads=1, device="cpu"
        )
        return SimpleNamespace(
            name=name, model=model, run=run, folder=directory, fold=fold, log=log
        )

    return fit_cached


@pytest.fixture(params=MODELS)
def fitted(request, fit_once):
    return fit_once(request.param)


@pytest.fixture
def saved(fitted, tmp_path):
    """A copy of the saved model, for one test to change."""
    return recsweep.load_model(shutil.copytree(fitted.folder, tmp_path / "model"))
