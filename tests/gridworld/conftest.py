import copy
import functools

import pytest

from recsweep import load_data
from recsweep.algos.registry import build_model
from recsweep.core.context import FitContext
from recsweep.evaluation.registry import make_fold, make_protocol


@pytest.fixture(scope="session")
def cold_fold():
    return make_fold(load_data("demo"), make_protocol(split="cold-start"), "validation")


@pytest.fixture(scope="session")
def cold_histories(cold_fold):
    shown = cold_fold.inputs
    return shown.where(shown.items < cold_fold.train.n_items)


@pytest.fixture(scope="session")
def fitted_grid(ray_running, cold_fold):
    """`fitted_grid(name, **settings)` is a model that the test may change."""

    @functools.cache
    def fit(name, **settings):
        model = build_model(name, {"simulated_users": 600, "grid_size": 12} | settings)
        model.fit(cold_fold.train, FitContext())
        return model

    return lambda name, **settings: copy.deepcopy(fit(name, **settings))
