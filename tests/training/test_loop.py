"""The platform's loop: early stopping, refits, checkpoints and seeds."""

import random

import numpy as np
import pandas as pd
import pytest
import torch
from checkerboard import make_checkerboard

import recsweep
from recsweep import FitContext, Recommender, Trainer, TrainerSettings
from recsweep.algos.registry import build_model
from recsweep.evaluation.registry import make_fold, make_protocol
from recsweep.evaluation.run import fit_fold, run_once
from recsweep.training.fit import Validation, fit_model
from recsweep.training.loop import Objective
from recsweep.training.monitor import Monitor

DATA = make_checkerboard()
TRAIN = DATA.histories
HALF = TRAIN.take(slice(len(TRAIN) // 2))
SCORE_BY_EPOCH = [0, 1, 3, 2, 5, 4, 5, 1, 9, 9, 9]


class Counting(Recommender):
    """Learns how many epochs it has had, and a sum of draws from the global generators."""

    Config = TrainerSettings

    def __init__(self, config):
        super().__init__(config)
        self.weights = np.array([0, float(torch.rand(()))])

    def trainer(self, train, context):
        self.users = len(train)
        return CountingTrainer(self, context)

    def score(self, histories):
        rng = np.random.default_rng(int(self.weights[1] * 1e6))
        return np.tile(rng.random(histories.n_items, np.float32), (len(histories), 1))

    def state(self):
        return {"weights": self.weights}

    def load_state(self, state):
        self.weights = state["weights"]


class CountingTrainer(Trainer):
    def __init__(self, model, context):
        self.model, self.context, self.epochs = model, context, model.config.epochs

    def train_epoch(self, epoch):
        draws = random.random() + np.random.random() + float(torch.rand(()))  # noqa: NPY002
        self.model.weights += [1, draws]
        self.context.record("own curve", epoch, draws)
        return {"loss": -epoch}

    def state(self):
        return self.model.weights

    def load_state(self, state):
        self.model.weights = state


class KilledError(Exception):
    pass


class Recording(Monitor):
    keeps_checkpoints = True

    def __init__(self, killed_at=None, checkpoint=None):
        self.reports, self.killed_at, self.checkpoint = [], killed_at, checkpoint

    def load_checkpoint(self):
        return self.checkpoint

    def report(self, report):
        self.reports.append(report)
        if len(self.reports) == self.killed_at:
            raise KilledError
        self.checkpoint = report.checkpoint or self.checkpoint
        return True


def fit(validated_on, monitor=None, **settings):
    objective = Objective("score", lambda model: SCORE_BY_EPOCH[int(model.weights[0])])
    context, unfitted = FitContext(seed=3), Counting(TrainerSettings(**settings))
    fitted = fit_model(
        unfitted, TRAIN, context, lambda: Validation(validated_on, objective), monitor
    )
    return fitted, context.curves


def test_early_stopping_keeps_the_best_epoch():
    fitted, curves = fit(TRAIN, epochs=10, patience=3)
    assert fitted.best_epoch == 4
    assert curves["validation score"] == list(enumerate(SCORE_BY_EPOCH))[1:8]
    np.testing.assert_equal(fitted.model.weights, fit(TRAIN, epochs=4)[0].model.weights)


def test_a_refit_has_the_best_number_of_epochs_and_all_the_data():
    fitted, curves = fit(HALF, epochs=10, patience=3)
    assert (fitted.best_epoch, fitted.model.weights[0], fitted.model.users) == (4, 4, len(TRAIN))
    assert (len(curves["validation score"]), len(curves["loss"])) == (7, 4)


def test_a_monitor_that_prunes_sees_scores_and_ends_the_training():
    class Pruner(Monitor):
        prunes = True

        def report(self, report):
            return report.validation != 2

    assert fit(TRAIN, Pruner(), epochs=10)[0].model.weights[0] == 3


@pytest.mark.parametrize("validated_on", [TRAIN, HALF], ids=["search", "refit"])
@pytest.mark.parametrize("patience", [None, 3])
def test_a_fit_killed_at_any_epoch_ends_with_the_same_numbers(validated_on, patience):
    whole = Recording()
    expected, expected_curves = fit(validated_on, whole, epochs=10, patience=patience)
    for killed_at in range(1, len(whole.reports) + 1):
        first = Recording(killed_at)
        with pytest.raises(KilledError):
            fit(validated_on, first, epochs=10, patience=patience)
        second = Recording(checkpoint=first.checkpoint)
        fitted, curves = fit(validated_on, second, epochs=10, patience=patience)
        np.testing.assert_equal(fitted.model.weights, expected.model.weights)
        assert (fitted.best_epoch, curves) == (expected.best_epoch, expected_curves)
        assert len(first.reports) + len(second.reports) == len(whole.reports) + 1


SHIPPED = {
    "fism": {"epochs": 5},
    "lightgcn": {"epochs": 5, "embedding_size": 8},
    "nais": {"epochs": 5},
}


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize("patience", [None, 2])
def test_shipped_trainers_resume_exactly(name, patience):
    fold = make_fold(DATA, make_protocol(), "validation")
    unfitted = build_model(name, SHIPPED[name] | {"patience": patience})

    def fit_state(monitor):
        return fit_fold(unfitted, fold, make_protocol(), FitContext(), monitor).model.state()

    first = Recording(killed_at=3)
    with pytest.raises(KilledError):
        fit_state(first)
    second = Recording(checkpoint=first.checkpoint)
    np.testing.assert_equal(fit_state(second), fit_state(None))
    assert second.reports[0].epoch == 3


def test_a_model_that_stops_early_is_no_shared_stage():
    def cache(stage, settings, build):
        raise AssertionError("The stage's key knows nothing of the chosen epoch.")

    unfitted = build_model("nais", {"epochs": 3, "patience": 1})
    run = run_once(
        unfitted, make_fold(DATA, make_protocol(), "test"), make_protocol(), FitContext(cache=cache)
    )
    assert len(run.curves["NAIS loss"]) == run.diagnostics["best_epoch"]


def test_a_users_model_is_seeded_in_evaluate_and_fit_and_the_caller_is_not(tmp_path):
    torch.manual_seed(1)
    _, expected_draw = torch.rand(()), torch.rand(())  # The first is the constructor's.
    torch.manual_seed(1)
    first = recsweep.evaluate(Counting, DATA, seeds=2, settings={"epochs": 2})
    assert torch.rand(()) == expected_draw
    again = recsweep.evaluate(Counting, DATA, seeds=2, settings={"epochs": 2})
    values = first.attrs["metrics"]["ndcg@10"]["values"]
    assert values == again.attrs["metrics"]["ndcg@10"]["values"] and values[0] != values[1]

    for name in "ab":
        recsweep.fit(Counting, DATA, out=tmp_path / name, settings={"epochs": 3, "patience": 1})
    a, b = ({path.name for path in (tmp_path / name).glob("*.safetensors")} for name in "ab")
    assert a == b  # Each file is named by its checksum.


def test_cudas_generators_are_seeded(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    fit(TRAIN, epochs=1)
    fit(TRAIN, epochs=1)
    assert seeds and seeds[: len(seeds) // 2] == seeds[len(seeds) // 2 :]


def test_a_log_too_small_for_validation_gets_every_epoch_and_a_note(tmp_path):
    loans = pd.DataFrame({"user": [*"ab"], "item": [*"xy"]})
    saved = recsweep.fit(Counting, loans, out=tmp_path / "m", settings={"patience": 1})
    assert "did not stop early" in " ".join(saved.about.notes)
