"""Small revision environments, and rewards that can be named as a user's own."""

from contextlib import closing

import numpy as np
import torch

from recsweep import Histories
from recsweep.algos.baselines.nais.network import Network, make_initial_state
from recsweep.algos.chrl.config import HrlConfig
from recsweep.algos.chrl.policy import HierarchicalPolicy
from recsweep.algos.chrl.states import CandidateEncoder
from recsweep.envs.history_revision import HistoryRevision

ITEMS = 20
KEEP_OR_DELETE = {
    "base": "ease",
    "state": "recency",
    "reward": "ranking",
    "categories": None,
    "joint_epochs": 0,
    "initial_logit": 3,
    "warm_up_share": 0.75,
    "agent_epochs": 16,
    "agent_learning_rate": 0.1,
    "agent_batch_size": 128,
    "episodes_per_epoch": 1024,
    "prefixes": "auto",
    "cross_fit": True,
    "fallback": True,
}


def make_random_log(users, seed=0):
    rng = np.random.default_rng(seed)
    rows = [rng.permutation(ITEMS)[: rng.integers(2, 9)].tolist() for _ in range(users)]
    return Histories.from_lists(rows, ITEMS).numbered()


def make_small_env(log, representatives=None, cached=False):
    rng = np.random.default_rng(0)
    shapes = make_initial_state(ITEMS, 4, 3, rng)
    state = {name: rng.normal(0, 0.7, a.shape).astype(np.float32) for name, a in shapes.items()}
    network = Network.from_state(state, 0.5)
    encoder = CandidateEncoder(network, representatives)
    return HistoryRevision(log, encoder, network.score_candidates, cached=cached)


def make_all_episodes(env):
    return env.make_episodes(np.arange(len(env.histories)), np.random.default_rng(0))


def make_policy(env, **settings):
    return HierarchicalPolicy(env.encoder.sizes, HrlConfig(**settings), np.random.default_rng(0))


def open_trainer(env, policy, **settings):
    """A trainer, to be used in a `with` block while Ray runs."""
    from recsweep.algos.chrl.algorithm import ReinforceTrainer

    return closing(ReinforceTrainer(env, policy, HrlConfig(**settings), seed=0))


@torch.no_grad()
def make_mixed_policy(env, scale=1.0):
    """Takes both actions at both levels, and earlier actions change later ones."""
    policy, episodes, rng = make_policy(env), make_all_episodes(env), np.random.default_rng(1)
    for weights in policy.parameters():
        weights.copy_(torch.tensor(rng.normal(0, scale, weights.shape)))
    low_states = episodes.observe(torch.arange(len(episodes.features)) % 2 == 0)
    for level, states in ((policy.high, episodes.summary), (policy.low, low_states)):
        level.hidden[0], level.bias[0], level.output[0] = 0, 1, 0
        level.output[0] = -level(states).mean()
    return policy


def _compute_match_rate(revision, keeps_newest):
    histories = revision.histories
    newest = histories.ages == 0
    return histories.mean((revision.keep == (newest == keeps_newest)).float())


def keep_newest(revision):
    return _compute_match_rate(revision, True)


def drop_newest(revision):
    return _compute_match_rate(revision, False)


def one_number(revision):
    return revision.keep.float().mean()


def nothing(revision):
    return torch.zeros_like(revision.target_scores)


def not_a_number(revision):
    return nothing(revision) / 0


def raises(revision):
    raise KeyError("oops")
