"""Training in real RLlib."""

import copy

import numpy as np
import pytest
import ray
import torch
from revision_tasks import (
    ITEMS,
    KEEP_OR_DELETE,
    make_policy,
    make_random_log,
    make_small_env,
    open_trainer,
)

from recsweep import FitContext, Histories, InputError
from recsweep.algos.baselines.ease import Ease
from recsweep.algos.registry import build_model
from recsweep.training.fit import Validation, fit_model
from recsweep.training.loop import Objective
from recsweep.training.monitor import Monitor

pytestmark = pytest.mark.usefixtures("ray_running")
QUICK = {"epochs": 2, "agent_epochs": 2, "embedding_size": 4}


def fit_reviser(name, train, **settings):
    if name == "keep-or-delete":
        name, settings = "chrl", KEEP_OR_DELETE | settings
    model = build_model(name, settings)
    model.fit(train, FitContext())
    return model


def set_aside(model, history):
    (reason,) = model.explain(Histories.from_lists([history], ITEMS), np.array([0]))
    return reason.set_aside


@pytest.mark.parametrize(("reward", "deleted"), [("keep_newest", [5, 6, 7]), ("drop_newest", [8])])
def test_the_environments_reward_decides_what_is_learned(reward, deleted):
    settings = {"reward": f"revision_tasks:{reward}", "agent_learning_rate": 0.3, "base": "ease"}
    model = fit_reviser("keep-or-delete", make_random_log(200), **settings, fallback=False)
    assert set_aside(model, [5, 6, 7, 8]) == deleted


@pytest.mark.parametrize("reward", ["one_number", "not_a_number", "raises"])
def test_a_faulty_reward_is_named(reward):
    with pytest.raises(InputError, match=f"The reward revision_tasks:{reward} "):
        fit_reviser(
            "keep-or-delete", make_random_log(20), reward=f"revision_tasks:{reward}", agent_epochs=0
        )


def test_more_runners_than_cores_are_refused():
    with pytest.raises(InputError, match="env_runners: 99 is more than"):
        fit_reviser("hrl", make_random_log(20), **QUICK, env_runners=99)


def test_without_revision_there_is_no_joint_training():
    train, switches = make_random_log(40), {"state": "recency", "fallback": True, "epochs": 2}
    model = fit_reviser("hrl", train, **switches, reward="revision_tasks:nothing", agent_epochs=1)
    np.testing.assert_array_equal(
        model.score(train), fit_reviser("nais", train, epochs=2).score(train)
    )


def test_settings_that_the_switches_leave_unused_are_named():
    model = fit_reviser(
        "keep-or-delete", make_random_log(20), agent_epochs=0, delayed_coefficient=1
    )
    assert any(note.endswith("no effect: delayed_coefficient.") for note in model.notes())


def test_deleting_beats_the_base_where_interests_drift():
    rng = np.random.default_rng(0)
    rows = [
        [
            5 * subject + book
            for subject in rng.permutation(30)[:4]
            for book in rng.permutation(5)[:4]
        ]
        for _ in range(600)
    ]
    log = Histories.from_lists(rows, 150).numbered()
    train, answers = log.where(log.ages > 0), log.items[log.ages == 0]
    hits = {}
    for name, settings in {"ease": {}, "keep-or-delete": {"base": "ease"}}.items():
        scores = fit_reviser(name, train, **settings).score(train)
        scores[train.rows, train.items] = -np.inf
        hits[name] = np.mean((scores > scores[np.arange(600), answers][:, None]).sum(1) < 2)
    assert hits["ease"] < 0.6 < 0.9 < hits["keep-or-delete"]


def test_where_revision_does_not_help_the_base_is_used_as_it_is():
    rng = np.random.default_rng(0)
    rows = [(10 * (user % 2) + rng.permutation(10)[:6]).tolist() for user in range(200)]
    train = Histories.from_lists(rows, ITEMS).numbered()
    settings = {"agent_epochs": 0, "reward": "likelihood", "base": "ease"}
    model, forced = (
        fit_reviser("keep-or-delete", train, **settings, fallback=on) for on in (True, False)
    )
    np.testing.assert_array_equal(model.score(train), fit_reviser("ease", train).score(train))
    assert model.kept_share == 1 > forced.kept_share
    assert any("did not help" in note for note in model.notes())


def test_rewards_come_from_a_base_that_never_saw_the_targets(monkeypatch):
    train, seen, fit = make_random_log(30), [], Ease.fit
    monkeypatch.setattr(Ease, "fit", lambda *given: seen.append(given[1]) or fit(*given))
    fit_reviser("keep-or-delete", train, base="ease", prefixes=1, agent_epochs=1)
    assert [seen[0][user].tolist() for user in range(30)] == [
        train[user][:-1].tolist() for user in range(30)
    ]
    assert seen[1].items.tolist() == train.items.tolist()


def test_the_delayed_coefficient_blends_new_weights_with_old():
    train = Histories.from_lists([[0, 1, 2], [3, 4, 5], [6, 7, 0]], ITEMS).numbered()
    old, new, blended = (
        fit_reviser(
            "hrl", train, **QUICK, joint_epochs=epochs, delayed_coefficient=share
        ).base.state()
        for epochs, share in ((0, 1), (1, 1), (1, 0.25))
    )
    assert np.abs(new["target"] - old["target"]).max() > 0.01
    for name in old:
        np.testing.assert_allclose(blended[name], 0.25 * new[name] + 0.75 * old[name], atol=1e-6)


def test_joint_training_clusters_again():
    before, after = (
        fit_reviser("chrl", make_random_log(60), **QUICK, categories=5, **joint).representatives
        for joint in ({"joint_epochs": 0}, {"joint_epochs": 3, "delayed_coefficient": 1})
    )
    assert len(set(after)) == 5
    assert (before != after).any()


@pytest.mark.parametrize("name", ["chrl", "keep-or-delete"])
def test_a_user_with_every_item_and_one_with_a_single_item_train(name):
    rows = [list(range(ITEMS)), [3], [1, 2], [4, 5, 6]]
    train = Histories.from_lists(rows, ITEMS).numbered()
    model = fit_reviser(name, train, **QUICK, base="nais", categories=3, joint_epochs=1)
    assert np.isfinite(model.score_candidates(train, np.tile(np.arange(ITEMS), (4, 1)))).all()


@pytest.mark.slow
def test_remote_runners_make_the_rollouts_that_this_process_would():
    env, weights = make_small_env(make_random_log(41)), []
    with open_trainer(env, make_policy(env), agent_batch_size=20, env_runners=2) as trainer:
        start, group = copy.deepcopy(trainer.state()), trainer.algorithm.env_runner_group
        for kill in (True, False):
            trainer.load_state(start)
            trainer.train_epoch(0)
            weights.append(copy.deepcopy(trainer.module.state_dict()))
            served = group.foreach_env_runner(
                lambda runner: runner.env and ray.get_runtime_context().current_actor,
                local_env_runner=False,
            )
            assert len(served) == 2 * kill
            for actor in served:
                ray.kill(actor)
    torch.testing.assert_close(*weights)


def test_a_cross_fitted_base_meets_every_item_and_user(monkeypatch):
    rows = [[0, 1, 2], [2, 1, 0], [1, 0, 3], [0, 2, 1], [4]]  # item 3 is only ever a target
    train, seen, fit = Histories.from_lists(rows, 5).numbered(), [], Ease.fit
    monkeypatch.setattr(Ease, "fit", lambda *given: seen.append(given[1]) or fit(*given))
    model = fit_reviser("keep-or-delete", train, agent_epochs=1, fallback=False)
    assert [log.n_items for log in seen] == [4, 5]
    assert all(log.item_counts().all() and log.lengths.all() for log in seen)
    assert np.isfinite(model.score(train)).all()


class Checkpoints(Monitor):
    keeps_checkpoints = True

    def __init__(self, start=None):
        self.start, self.reports = start, []

    def load_checkpoint(self):
        return self.start

    def report(self, report):
        self.reports.append(report)
        return True


PPO = {"rule": "ppo", "ppo_settings": {"train_batch_size_per_learner": 128, "minibatch_size": 64}}


@pytest.mark.parametrize(
    "settings",
    [
        QUICK | {"categories": 5, "joint_epochs": 3, "delayed_coefficient": 1},
        KEEP_OR_DELETE | {"agent_epochs": 4, "episodes_per_epoch": 64},
        QUICK | PPO | {"joint_epochs": 1},
    ],
    ids=["paper", "keep or delete", "ppo"],
)
def test_a_fit_resumes_exactly_from_any_epoch(settings):
    def fit(monitor):
        context = FitContext()
        model = fit_model(
            build_model("chrl", settings), make_random_log(60), context, None, monitor
        )
        return model.model.state(), context.curves

    whole = Checkpoints()
    expected = fit(whole)
    assert "agent's reward" in expected[1] or "return" in expected[1]
    for done, report in enumerate(whole.reports, 1):
        resumed = Checkpoints(report.checkpoint)
        np.testing.assert_equal(fit(resumed), expected)
        assert len(resumed.reports) == len(whole.reports) - done


def test_patience_stops_the_agent_and_keeps_its_best_epoch():
    train, scores = make_random_log(60), iter([1, 2, 0, 0])
    objective = Objective("score", lambda model: model.score(train).any() * next(scores))
    unfitted = build_model("hrl", QUICK | {"agent_epochs": 9, "patience": 2})
    found = fit_model(unfitted, train, FitContext(), lambda: Validation(train, objective))
    assert found.best_epoch == 2
    expected = fit_reviser("hrl", train, **QUICK, joint_epochs=0)
    np.testing.assert_equal(found.model.state(), expected.state())


def test_stock_ppo_learns_what_the_reward_asks():
    ppo = {"train_batch_size_per_learner": 1024, "minibatch_size": 256, "lr": 0.03}
    settings = {"reward": "revision_tasks:keep_newest", "rule": "ppo", "ppo_settings": ppo}
    settings |= {"agent_epochs": 6, "initial_logit": 0, "fallback": False}
    assert set_aside(
        fit_reviser("keep-or-delete", make_random_log(200), **settings), [5, 6, 7]
    ) == [5, 6]


def test_nested_settings_of_nais_mean_the_same_as_flat_ones():
    nested = build_model("chrl", {"base_settings": {"targets": "last"}})
    assert nested.config == build_model("chrl", {"targets": "last"}).config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"categories": 21}, "categories: 21 is more than the 20 items"),
        ({"categories": 0}, "categories: must be 1 or more"),
        ({"categories": "many"}, "categories: must be 1 or more"),
        ({"base": "ease"}, "need base=nais"),
        ({"reward": "rank"}, "reward is likelihood, ranking or"),
        (KEEP_OR_DELETE | {"epochs": 3}, "epochs is NAIS's; give ease's in base_settings"),
        ({"base_settings": {"patience": 2}}, "can't stop early"),
        ({"base_settings": {"epoch": 2}}, "Did you mean 'epochs'"),
        ({"rule": "ppo", "ppo_settings": {"gama": 1}}, "Did you mean 'gamma'"),
        ({"rule": "ppo", "ppo_settings": {"fcnet_hiddens": [4]}}, "has no effect"),
        ({"reward": "nowhere:reward"}, "Can't import nowhere:reward"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        build_model("chrl", settings).check(make_random_log(5))


@pytest.mark.parametrize(("base", "learns"), [("ease", False), ("user-knn", True)])
def test_feedback_changes_a_reviser_only_if_it_changes_its_base(base, learns):
    assert (
        fit_reviser("keep-or-delete", make_random_log(20), base=base, agent_epochs=0).learns
        is learns
    )
