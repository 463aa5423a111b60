"""States, rewards and both policy gradients against a plain reading of the paper."""

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from revision_tasks import (
    ITEMS,
    make_all_episodes,
    make_mixed_policy,
    make_policy,
    make_random_log,
    make_small_env,
    nothing,
    open_trainer,
)
from torch.nn.functional import cosine_similarity, logsigmoid

from recsweep import Histories
from recsweep.algos.chrl.policy import Agent
from recsweep.algos.common.categories import run_kmeans
from recsweep.envs.history_revision import Revision, likelihood, ranking
from recsweep.envs.history_revision.gym_view import HistoryRevisionEnv


def log_p(network, history, target):
    ragged = Histories.from_lists([history], ITEMS).to()
    return logsigmoid(network.score_catalogue(ragged)[0, target])


def compute_cosines(network, history, target):
    return cosine_similarity(network.history[history], network.target[target][None])


def compute_high_state(network, history, target):
    products = (network.history[history] * network.target[target]).mean(0)
    likeness = compute_cosines(network, history, target).mean()
    return torch.hstack([likeness, products, log_p(network, history, target)])


def compute_low_state(network, item, kept, target):
    def compute_features(j):
        distance = (network.history[j] - network.target[target]).abs()
        return torch.hstack([distance, compute_cosines(network, [j], target)])

    return torch.hstack(
        [
            compute_features(item),
            sum(map(compute_features, kept), torch.zeros(5)) / (len(kept) or 1),
        ]
    )


def log_pi(level, state, action):
    chance = torch.sigmoid(level.output @ torch.relu(level.hidden @ state + level.bias))
    return torch.log(action * chance + (1 - action) * (1 - chance))


@pytest.mark.parametrize("representatives", [None, torch.arange(ITEMS) // 3 * 3])
@pytest.mark.parametrize("cached", [True, False])
def test_both_gradients_follow_equations_5_and_6(ray_running, representatives, cached):
    env = make_small_env(make_random_log(12), representatives, cached)
    policy, network = make_mixed_policy(env, 0.4), env.encoder.network
    outcomes, step = [], env.step_low
    env.step_low = lambda delete: outcomes.append(step(delete)) or outcomes[-1]
    with open_trainer(env, policy) as trainer:
        batch = trainer.algorithm.env_runner.sample().batch
        trainer.learner.learn(batch)
    deletes, finals = iter(batch["low actions"].tolist()), iter(outcomes[0][2].tolist())

    objective, emptied = 0, 0
    for row, revisions in zip(
        env.get_epoch_rows(0, 0, None), batch["high actions"].tolist(), strict=True
    ):
        items = torch.tensor(env.histories[row]).long()
        *history, target = (items if representatives is None else representatives[items]).tolist()
        samples = []
        for revise in revisions:
            high = log_pi(policy.high, compute_high_state(network, history, target), revise)
            low, delayed, internal, kept = 0, 0.0, 0.0, []
            if revise:
                for item in history:
                    delete = next(deletes)
                    low += log_pi(
                        policy.low, compute_low_state(network, item, kept, target), delete
                    )
                    kept += [] if delete else [item]
                final = [item for item in history if next(finals)]
                assert final == kept if kept else len(final) == 1
                emptied += not kept
                delayed = log_p(network, final, target) - log_p(network, history, target)
                internal = compute_cosines(network, final, target).mean()
                internal -= compute_cosines(network, history, target).mean()
            samples.append((high, low, delayed, delayed + internal))
        highs, lows, rs, totals = zip(*samples, strict=True)
        for log_probabilities, returns in ((highs, rs), (lows, totals)):
            baseline = sum(returns) / 3
            for log_probability, earned in zip(log_probabilities, returns, strict=True):
                objective += log_probability * (earned - baseline) / 3 / 12

    assert emptied
    weights = list(policy.parameters())
    found = [learned.grad for learned in trainer.module.parameters()]
    for ours, plain in zip(found, torch.autograd.grad(-objective, weights), strict=True):
        assert plain.abs().max() > 1e-3
        torch.testing.assert_close(ours, plain, atol=1e-5, rtol=1e-3)


@given(st.integers(0, 1000))
def test_the_scan_and_the_parallel_form_choose_alike(seed):
    env = make_small_env(make_random_log(6, seed))
    policy, episodes = make_mixed_policy(env), make_all_episodes(env)
    noise = torch.tensor(np.random.default_rng(seed).logistic(size=len(episodes.features))).float()
    assert policy.select_items(episodes, noise).equal(policy.solve_fixed_point(episodes, noise))


def test_the_single_episode_form_passes_check_env():
    check_env(HistoryRevisionEnv(make_small_env(make_random_log(10))), skip_render_check=True)


def test_stepping_one_episode_gives_the_batched_decisions_and_rewards():
    whole = make_small_env(make_random_log(30))
    policy = make_mixed_policy(whole).requires_grad_(False)
    episodes = whole.reset(np.arange(30), np.random.default_rng(0))
    whole.step_high(torch.ones(30, 1, dtype=torch.bool))
    *batched, _ = whole.step_low(~Agent(policy, whole.encoder).select_entries(episodes))
    env, compared = HistoryRevisionEnv(whole), 0
    for row in range(len(episodes)):
        state, done, actions = env.reset(seed=0, options={"episode": row})[0], False, []
        while not done:
            actions.append(int(policy(torch.tensor(state)[None]).argmax()))
            state, reward, done, _, info = env.step(actions[-1])
        if not all(actions):  # an emptied history is refilled at random
            expected = [float(values[row]) for values in batched]
            assert [reward, info["internal_reward"]] == pytest.approx(expected, abs=1e-5)
            compared += reward != 0
    assert compared > 3


def test_extreme_logits_give_a_finite_loss_and_gradient(ray_running):
    env = make_small_env(make_random_log(20))
    with open_trainer(env, make_policy(env)) as trainer:
        batch = trainer.algorithm.env_runner.sample().batch
        trainer.module.policy.load_state_dict(make_mixed_policy(env, 1e3).state_dict())
        trainer.learner.learn(batch)
    assert all(weights.grad.isfinite().all() for weights in trainer.module.parameters())


def test_a_one_item_history_is_never_emptied():
    env = make_small_env(Histories.from_lists([[3, 4]], ITEMS))
    env.reset(np.array([0]), np.random.default_rng(0))
    env.step_high(torch.tensor([[True]]))
    delayed, _, keep = env.step_low(torch.tensor([True]))
    assert (keep.tolist(), float(delayed)) == ([True], pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize("reward", [likelihood, ranking, nothing])
@pytest.mark.parametrize("item", [3, 9], ids=["target", "negative"])
def test_a_nan_score_is_an_error_for_any_reward(reward, item):
    env = make_small_env(Histories.from_lists([[1, 3]], ITEMS))
    env.scorer = lambda *_: torch.zeros(1, ITEMS).index_fill(1, torch.tensor(item), torch.nan)
    env.reward = reward
    with pytest.raises(FloatingPointError, match="NaN score"):
        env.reset(np.array([0]), np.random.default_rng(0))


def test_the_ranking_reward_counts_half_of_each_tie_and_no_padding():
    rivals = torch.tensor([[0, 0, -torch.inf], [2, 2, 0], [1, 1, 0]])
    values = ranking(Revision(None, None, torch.ones(3), rivals))
    assert values.tolist() == pytest.approx([1, 1 / np.log2(4), 1 / np.log2(3)])


def test_a_target_that_the_base_rules_out_has_a_finite_reward():
    rivals = torch.tensor([[1, -torch.inf, -torch.inf]])
    assert ranking(Revision(None, None, torch.tensor([-torch.inf]), rivals)) == pytest.approx(0.5)


def test_a_category_is_represented_by_its_lowest_numbered_item():
    embeddings = np.array([[9.0], [0.1], [9.2], [0.0], [9.1], [0.2]])
    assert run_kmeans(embeddings, embeddings[[5, 4]])[0].tolist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("cached", [True, False])
def test_a_runners_share_may_be_empty(cached):
    env = make_small_env(make_random_log(5), cached=cached)
    assert not len(env.reset(np.arange(0), np.random.default_rng(0)))
    revised = env.step_high(torch.zeros(0, 3, dtype=torch.bool))
    assert env.step_low(~make_policy(env).select_items(revised, env.draw_uniform(0)))[0].shape == (
        0,
        3,
    )
