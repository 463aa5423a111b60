"""The policies against known answers."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from checkerboard import ITEMS, get_block, make_checkerboard
from gymnasium.utils.env_checker import check_env
from mock_gpu import DEVICE, simulate_gpu
from quick_policies import fit_policy, play_policy

import recsweep
from recsweep import Histories, InputError
from recsweep.algos.bandits.posterior import Posterior, PosteriorSettings, to_tensors
from recsweep.algos.online.hierarchical.rollout import RolloutSpec, compute_ppo_loss
from recsweep.algos.registry import build_model
from recsweep.core.environment import make_record
from recsweep.core.policy import mark_offered
from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol
from recsweep.training.monitor import Monitor

# Each block of 14 items has 7 categories of 2, so a careful policy loses nothing to boredom.
DATA = replace(
    make_checkerboard(), categories=Histories.from_lists([[item % 28] for item in range(ITEMS)], 28)
)
CALM, BORED = (
    make_online_fold(DATA, OnlineProtocol(turns=12, quit=rule, min_rating=3), "test")
    for rule in ("none", "boredom")
)
LONGER = {"epochs": 4, "updates_per_epoch": 5, "episodes": 64, "minibatches": 6}


def mean(fold, model, metric="return@12"):
    return play_policy(fold, model).compute_metric(metric).mean()


def test_the_posterior_is_the_conditional_gaussian():
    posterior = Posterior.fit(CALM.environment, PosteriorSettings(noise=0.5))
    responses = CALM.environment.responses.toarray()[:, posterior.items]
    prior, covariance = responses.mean(0), np.cov(responses.T, bias=True)
    covariance += 0.5 * np.diag(covariance.diagonal())
    seen, shown = [3, 20, 9], np.array([1, 0, 1])
    gain = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    deviations = (covariance - gain @ covariance[seen]).diagonal().clip(0) ** 0.5

    history = Histories.from_lists([posterior.items[seen].tolist()] * 3000, ITEMS)
    belief = posterior.condition_on(to_tensors(make_record(history, np.tile(shown, 3000))))
    np.testing.assert_allclose(belief.mean[0, :-1], prior + gain @ (shown - prior[seen]), atol=2e-3)
    np.testing.assert_allclose(posterior.compute_std(belief)[0, :-1], deviations, atol=0.02)
    drawn = posterior.sample_deviations(belief, np.random.default_rng(0))
    np.testing.assert_allclose(drawn.std(0)[:-1], deviations, atol=0.03)


@pytest.mark.parametrize("strategy", ["greedy", "ucb", "thompson"])
def test_the_bandit_finds_the_users_block(strategy):
    found = mean(CALM, fit_policy(CALM, "bandit", strategy=strategy))
    assert found > 2 * mean(CALM, fit_policy(CALM, "popularity"))


def test_a_miss_turns_the_bandit_away_and_items_outside_its_pool_come_last():
    bandit = fit_policy(CALM, "bandit", pool=40)
    item = int(bandit.posterior.items[0])
    record = make_record(Histories.from_lists([[item], [item]], ITEMS), np.array([1, 0]))
    scores = bandit.action_scores(record, ~mark_offered(record, ITEMS), None)
    scores[:, item] = np.nan
    assert (get_block(np.nanargmax(scores, 1)) == get_block(item)).tolist() == [True, False]
    pooled = np.isin(np.arange(ITEMS), bandit.posterior.items)
    assert np.nanmin(scores[:, pooled]) > scores[:, ~pooled].max()


def test_the_controls_keep_users_whom_the_bandit_bores():
    assert mean(BORED, fit_policy(BORED, "bandit"), "length") < 11
    assert mean(BORED, fit_policy(BORED, "told"), "length") == 12
    assert mean(BORED, fit_policy(BORED, "diverse", penalty=10), "length") == 12


def test_the_hierarchical_agent_learns_the_quit_rule_and_needs_a_discount_to_heed_it(ray_running):
    agent = fit_policy(BORED, "hierarchical", **LONGER)
    hazards = agent.diagnostics()["hazard_by_lag"]
    assert min(hazards[:3]) > 10 * max(hazards[3:])
    assert mean(BORED, agent, "length") == 12
    assert mean(BORED, agent) > 0.9 * mean(BORED, fit_policy(BORED, "told"))
    assert mean(BORED, fit_policy(BORED, "hierarchical", **LONGER, discount=0), "length") < 11


def test_the_two_levels_learn_a_reward_that_the_posterior_knows_nothing_of(
    ray_running, tmp_path, monkeypatch
):
    (tmp_path / "contrary_reward.py").write_text("def of(turn): return 1 - turn.responses[:, -1]")
    monkeypatch.syspath_prepend(tmp_path)
    rules = OnlineProtocol(turns=12, min_rating=3, turn_reward="contrary_reward:of")
    fold = make_online_fold(DATA, rules, "test")
    settings = LONGER | {"temperature": 0.5, "learning_rate": 0.03}
    assert mean(fold, fit_policy(fold, "hierarchical", **settings)) > 10
    assert mean(fold, fit_policy(fold, "hierarchical", **settings | {"epochs": 0})) < 7


@pytest.mark.slow
def test_an_interrupted_training_with_actors_ends_with_the_same_weights(ray_running):
    class Resuming(Monitor):
        keeps_checkpoints = True
        first = None

        def load_checkpoint(self):
            return self.first

        def report(self, report):
            self.first = self.first or report.checkpoint
            return True

    monitor = Resuming()
    whole = fit_policy(BORED, "hierarchical", monitor=monitor, env_runners=2)
    resumed = fit_policy(BORED, "hierarchical", monitor=monitor, env_runners=2)
    np.testing.assert_equal(resumed.state(), whole.state())


def test_rollouts_and_losses_run_on_a_second_device():
    # It is greedy, because only a GPU draws actions for finished episodes.
    model = build_model("hierarchical", {"episodes": 8, "temperature": 1e-9})
    network = model.build_network(BORED.environment, 0)

    def compute_loss(device):
        torch.manual_seed(0)
        moved = copy.deepcopy(network).to(device)
        practice = RolloutSpec(BORED.environment, model.posterior).to(device)
        with torch.no_grad():
            batch, _ = practice.rollout(moved, slice(None), np.random.default_rng(0))
        state = batch["state"]
        logits = moved.high(state, batch["high"]), moved.low(state, batch["low"])
        leaving = moved.risk.compute_loss(
            *(batch[key] for key in ("slots", "recent", "misses", "left"))
        )
        return (
            (compute_ppo_loss(logits, moved.predict_rate(state), batch) + leaving).detach().tolist()
        )

    with simulate_gpu():
        elsewhere = compute_loss(DEVICE)
    assert elsewhere == pytest.approx(compute_loss("cpu"), rel=1e-4)


def test_the_online_gridworld_is_the_gridworld_after_learning_each_hit(ray_running):
    online = fit_policy(CALM, "gridworld-online")
    before, expected = copy.deepcopy(online.state()), copy.deepcopy(online.fitted)
    items, responses = [4, 1, 8, 12], np.array([1, 0, 1, 1])
    for hits in ([4], [4, 8], [4, 8, 12]):
        history = Histories.from_lists([hits], ITEMS)
        expected.learn(len(CALM.train), history, np.array(hits[-1:]))
    for turn in range(1, 5):
        record = make_record(Histories.from_lists([items[:turn]], ITEMS), responses[:turn])
        allowed = ~mark_offered(record, ITEMS)
        scores = online.action_scores(record, allowed, None)
    np.testing.assert_array_equal(scores[allowed], expected.score(history)[allowed])
    np.testing.assert_equal(online.state(), before)


@pytest.mark.parametrize("candidates", [5, None])
def test_the_gymnasium_form_passes_gymnasiums_checks(candidates):
    env = recsweep.make_env("interactive", DATA, turns=5, quit="boredom", candidates=candidates)
    check_env(env, skip_render_check=True)
    assert env.action_space.n == (candidates or ITEMS)
    env.reset(options={"user": 3})
    _, reward, _, _, info = env.step(0)
    log = DATA.histories
    assert reward == (info["item"] in log.where(log.ratings >= 4)[3])


def test_an_unknown_rllib_key_is_refused_before_training():
    with pytest.raises(InputError, match="kl_target"):
        build_model("ppo", {"rllib": {"kl_targt": 1}}).check(CALM.train)
