"""The reviser as a recommender: revise the history, then let the base model score."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from recsweep.algos.baselines.nais.model import Nais
from recsweep.algos.chrl.config import ChrlConfig, HrlConfig
from recsweep.algos.chrl.environment import FittedBase, build_base
from recsweep.algos.chrl.policy import Agent, HierarchicalPolicy
from recsweep.algos.common.categories import check_count
from recsweep.algos.common.home import import_with_writable_home
from recsweep.algos.common.nested_state import add_prefix, dump_weights, load_weights, strip_prefix
from recsweep.algos.privacy.min_readers import (
    Batch,
    compute_supported_scores,
    make_shortening_scorer,
)
from recsweep.core.context import FitContext, State
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender
from recsweep.core.trainer import Trainer
from recsweep.envs.history_revision.parts import load_reward

RERANK_COUNT = 200
KEPT_SHARE_USERS = 4096


class Hrl(Recommender[HrlConfig]):
    Config = HrlConfig
    scores_per_batch = Nais.scores_per_batch
    uses_torch = True
    revises: bool

    @property
    def needs_ray(self) -> bool:
        return True

    def check(self, train: Histories) -> None:
        check_count(self.config.categories, train.n_items)
        if train.lengths.max() < 2:
            raise InputError("The reviser needs users with two or more items to learn from.")
        load_reward(self.config.reward)
        build_base(self.config).check(train)
        if self.config.rule == "ppo":
            import_with_writable_home("ray.rllib")
            from recsweep.algos.chrl.algorithm import PPO_DEFAULTS
            from recsweep.algos.rllib.stock import make_ppo_config

            make_ppo_config(PPO_DEFAULTS | self.config.ppo_settings)

    def gpu_speedup(self, train: Histories) -> float:
        config = self.config
        if config.rule == "ppo" or config.base not in ("nais", "ease"):
            return 0  # single episodes, or a base that scores on the CPU
        episodes = min(config.agent_batch_size, config.episodes_per_epoch or len(train))
        entries = episodes * config.trajectories * float(train.lengths.mean())
        # The divisors are fitted to timed updates.
        speedup = entries / 2e4 if config.base == "nais" else entries * train.n_items / 1e7
        return min(speedup, 9)  # the most that an H100 gained

    def memory(self, train: Histories) -> int:
        return build_base(self.config).memory(train) * (1 + self.config.cross_fit)

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        from recsweep.algos.chrl.training import ReviserTrainer

        self.check(train)
        return ReviserTrainer(self, train, context)

    def set_components(self, base: FittedBase, policy: HierarchicalPolicy) -> None:
        """Use `base` and `policy` for scoring."""
        self.base: Recommender[Any] = base.model
        self.counts, self.representatives = base.counts, base.representatives
        self.agent, self.device = Agent(policy, base.make_encoder()), base.device

    def fit(self, train: Histories, context: FitContext) -> None:
        super().fit(train, context)
        sample = train.take(context.rng("kept share").permutation(len(train))[:KEPT_SHARE_USERS])
        keep = self.compute_keep_mask(sample.where(sample.ages > 0), sample.items[sample.ages == 0])
        self.kept_share = float(keep.mean()) if len(keep) else 1.0

    def score(self, histories: Histories) -> Array:
        if self.config.state == "recency":
            return self.base.score(self._revise_histories(histories))
        scores = self.base.score(histories)
        scores[histories.rows, histories.items] = -np.inf
        top = (
            torch.from_numpy(scores).topk(min(RERANK_COUNT, scores.shape[1]), sorted=False).indices
        )
        scores.fill(-np.inf)
        np.put_along_axis(scores, top.numpy(), self.score_candidates(histories, top.numpy()), 1)
        return scores

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        if self.config.state == "recency":
            return self.base.score_candidates(self._revise_histories(histories), candidates)
        network, agent, scores = cast(Nais, self.base).network, self.agent, []
        parts = histories.to(self.device).chunks(agent.entries_per_pass // candidates.shape[1])
        for rows, part in parts:
            items = self._to_tensor(candidates[rows])
            copies, keep = agent.revise_per_candidate(part, items)
            scores.append(network.score_candidates(copies.where(keep), items.view(-1, 1)))
        return torch.cat(scores).view(candidates.shape).cpu().numpy()

    def score_supported(self, batch: Batch) -> Array:
        if self.config.state == "candidate":
            return batch.rescored(self.base, make_shortening_scorer(self))
        keep = self.compute_keep_mask(batch.histories, np.zeros(len(batch.histories)))
        return compute_supported_scores(self.base, batch.where(keep))

    def compute_keep_mask(self, histories: Histories, candidates: Array) -> Array:
        """Return a mask of the entries that are kept, given one candidate for each history."""
        if not self.revises:
            return np.ones(len(histories.items), bool)
        keep = self.agent.compute_keep_mask(histories.to(self.device), self._to_tensor(candidates))
        return keep.cpu().numpy()

    def explain(self, history: Histories, items: Array) -> list[Reason] | None:
        if not len(items):
            return []
        groups = items[:, None] if self.config.state == "candidate" else items[None]
        copies = history.take(np.zeros(len(groups), np.int64))
        keeps = self.compute_keep_mask(copies, groups[:, 0]).reshape(
            len(groups), len(history.items)
        )
        reasons = []
        for group, keep in zip(groups, keeps, strict=True):
            if (result := self.base.explain(history.where(keep), group)) is None:
                return None
            reasons += [
                replace(reason, set_aside=history.items[~keep].tolist()) for reason in result
            ]
        return reasons

    @property
    def learns(self) -> bool:
        return self.base.learns

    def learn(self, user: int, history: Histories, liked: Array) -> None:
        self.base.learn(user, history, liked)

    def forget(self, user: int) -> None:
        self.base.forget(user)

    def notes(self) -> list[str]:
        config, notes = self.config, self.base.notes()
        if config.state == "candidate":
            notes.append(f"In full ranking, the reviser reranks NAIS's top {RERANK_COUNT} items.")
        if config.base != "nais":
            notes.append(f"The reviser's base model is {config.base}.")
        if idle := config.find_unused_settings():
            notes.append(f"With these switches, these had no effect: {', '.join(idle)}.")
        if not self.revises:
            notes.append("Revision did not help held-back users, so the base model is used as is.")
        return notes

    def diagnostics(self) -> dict[str, Any]:
        return {"kept_share": self.kept_share}

    def state(self) -> State:
        state = {"counts": self.counts, "revises": np.array([self.revises])}
        if self.representatives is not None:
            state["representatives"] = self.representatives
        state |= add_prefix("policy.", dump_weights(self.agent.policy))
        return state | add_prefix("base.", self.base.state())

    def load_state(self, state: State) -> None:
        base = FittedBase(self.config, build_base(self.config), state["counts"])
        base.model.load_state(strip_prefix("base.", state))
        base.representatives, self.revises = state.get("representatives"), bool(state["revises"][0])
        policy = HierarchicalPolicy(
            base.make_encoder().sizes, self.config, np.random.default_rng(0)
        )
        load_weights(policy, strip_prefix("policy.", state))
        self.set_components(base, policy)

    def _revise_histories(self, histories: Histories) -> Histories:
        """Return the revised histories, for `state="recency"`, which ignores the candidate."""
        return histories.where(self.compute_keep_mask(histories, np.zeros(len(histories))))

    def _to_tensor(self, items: Array) -> Tensor:
        return torch.tensor(items, dtype=torch.int64, device=self.device)


class Chrl(Hrl):
    Config = ChrlConfig
