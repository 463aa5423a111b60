"""The three revisers of the release, which shared one config, become today's models."""

import copy
import json

import pytest

import recsweep
from recsweep.algos.migrations import migrate
from recsweep.algos.registry import MODELS, build_model
from recsweep.reporting import selection
from recsweep.serving.saved import ModelService
from recsweep.sweep.storage.directory import open_sweep


@pytest.mark.parametrize(
    ("fixture", "name", "some_settings"),
    [
        ("hrl", "hrl", {"reward": "likelihood", "epochs": 4}),
        ("chrl-weighing", "chrl-plus", {"agent_batch_size": 256, "cross_fit": False}),
        ("chrl-plus-categories", "chrl-plus", {"categories": 6, "agent_epochs": 2}),
        ("chrl-plus-high-level", "chrl-plus", {"levels": "high"}),
        ("chrl-plus-keep-or-delete", "chrl", {"base": "blend", "categories": None}),
        ("chrl-plus-over-ease", "chrl", {"reward": "ranking", "agent_learning_rate": 0.1}),
    ],
)
def test_a_model_keeps_its_algorithm_and_settings(unpack, fixture, name, some_settings):
    directory = unpack("models", f"1/{fixture}") / "model"
    about = json.loads((directory / "model.json").read_text())["about"]
    today = migrate(about["model"], about["settings"])
    assert today.name == name
    assert build_model(name, today.settings).config.model_dump().items() >= some_settings.items()
    # Feedback can save today's arrays beside the released settings.
    state = ModelService(directory).load_current()[1].model.state()
    assert migrate(about["model"], about["settings"], state).state.keys() == state.keys()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_today_stays_as_it_is(name):
    settings = build_model(name).config.model_dump(mode="json")
    assert migrate(name, settings) == (name, settings, {})


def test_a_released_sweep_can_be_fitted_when_chrl_plus_is_its_winner(unpack, monkeypatch):
    directory = unpack("sweeps", "1/search")
    sweep = open_sweep(directory / "sweep")
    trial = next(trial for trial in sweep.trials if trial.entry == "chrl-plus")
    best = copy.copy(selection.select_winner(sweep))
    vars(best).update(model=trial.model, settings=trial.settings)
    monkeypatch.setattr(selection, "select_winner", lambda *_: best)
    about = recsweep.fit(from_sweep=directory / "sweep", out=directory / "model").about
    assert about.model == "chrl-plus" and "reward" not in about.settings
    assert about.settings["agent_learning_rate"] == trial.settings["agent_learning_rate"]
