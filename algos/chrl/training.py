"""Algorithm 1: pretrain the base, cluster, train the agent, then train both together."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recsweep.algos.baselines.nais.learning import Learner
from recsweep.algos.chrl.algorithm import ReinforceTrainer, make_ppo_trainer
from recsweep.algos.chrl.config import HrlConfig
from recsweep.algos.chrl.environment import FittedBase, make_episode_plan
from recsweep.algos.chrl.policy import Agent, HierarchicalPolicy
from recsweep.algos.common.blocks import Block, iter_blocks
from recsweep.core.context import FitContext
from recsweep.core.histories import Histories
from recsweep.core.trainer import Trainer


class ReviserTrainer(Trainer):
    """The agent's epochs, and then the joint ones, of the reviser `model`."""

    def __init__(self, model: Any, train: Histories, context: FitContext) -> None:
        self.model, self.train, self.context = model, train, context
        self.config: HrlConfig = model.config
        config, self.plan = self.config, make_episode_plan(self.config, train, context)
        self.epochs = config.agent_epochs + config.joint_epochs
        self.revises: bool | None = None  # decided when joint training starts
        # `reward_base` computes the agent's rewards. Without cross-fitting, it is `base`.
        self.reward_base = self.base = FittedBase.fit(config, self.plan.subset, context)
        if not (self.plan.subset.is_whole and self.plan.subset.has_item.all()):
            self.base = FittedBase.fit(config, train, context)
        self.joint_tensors: list[Tensor] = []
        if config.joint_epochs:
            # Blending each Adagrad step's result with the old weights is a smaller step, exactly.
            self.rate = config.joint_learning_rate * config.delayed_coefficient
            self.nais = Learner(self.base.model.network, self.rate)
            self.joint_tensors = self.nais.tensors
        env = self.reward_base.make_env(self.plan.training)
        policy = HierarchicalPolicy(env.encoder.sizes, config, context.rng("policy"))
        make_trainer = make_ppo_trainer if config.rule == "ppo" else ReinforceTrainer
        self.agent = make_trainer(env, policy, config, context.seed)

    def train_epoch(self, epoch: int) -> Mapping[str, float]:
        joint_epoch = epoch - self.config.agent_epochs
        if joint_epoch < 0:
            with self.context.timed("agent"):
                return self.agent.train_epoch(epoch)
        if joint_epoch == 0:
            self.revises = self._should_revise()
        with self.context.timed("joint"):
            return self._train_jointly(epoch, joint_epoch) if self.revises else {}

    def update_model(self) -> None:
        self.model.set_components(self.base, self._make_agent(self.base).policy)
        self.model.revises = self._should_revise() if self.revises is None else self.revises

    def state(self) -> Any:
        metadata = (self.revises, self.base.representatives, self.base.centres)
        return self.agent.state(), [tensor.cpu() for tensor in self.joint_tensors], metadata

    def load_state(self, state: Any) -> None:
        agent, tensors, metadata = state
        self.revises, self.base.representatives, self.base.centres = metadata
        self.agent.load_state(agent)
        for tensor, saved in zip(self.joint_tensors, tensors, strict=True):
            tensor.copy_(saved)

    def close(self) -> None:
        self.agent.close()

    def _make_agent(self, base: FittedBase) -> Agent:
        return Agent(copy.deepcopy(self.agent.module.policy).to(base.device), base.make_encoder())

    def _should_revise(self) -> bool:
        """True without `fallback`, or if held-back users' mean gain exceeds its standard error."""
        held_out, rng = self.plan.validation, self.context.rng("fallback")
        users, groups = np.unique(held_out.users, return_inverse=True)
        if len(users) < 2:
            return not self.config.fallback
        base, gains = self.reward_base, []
        env, agent = base.make_env(held_out), self._make_agent(base)
        for rows in torch.arange(len(held_out)).split(self.config.agent_batch_size):
            episodes = env.make_episodes(rows.numpy(), rng)
            gains.append(
                env.compute_value(episodes, agent.select_entries(episodes))
                - env.compute_value(episodes)
            )
        by_user = np.bincount(groups, torch.cat(gains).cpu().numpy()) / np.bincount(groups)
        return bool(by_user.mean() > by_user.std(ddof=1) / len(users) ** 0.5)

    def _train_jointly(self, epoch: int, joint_epoch: int) -> Mapping[str, float]:
        loss = {"joint NAIS loss": self.nais.train_epoch(self._iter_revised_blocks(joint_epoch))}
        self.base.cluster_items()
        # A cross-fitted agent must not learn from the base, which was fitted on its targets.
        if self.reward_base is not self.base or self.config.rule == "ppo":
            return loss
        self.agent.algorithm.set_env(self.base.make_env(self.plan.training))
        self.agent.learner.get_optimizer().param_groups[0]["lr"] = self.rate
        return {**self.agent.train_epoch(epoch), **loss}

    def _iter_revised_blocks(self, epoch: int) -> Iterator[tuple[Block, Tensor]]:
        config, rng, agent = (
            self.config,
            self.context.rng("joint", epoch),
            self._make_agent(self.base),
        )
        for block in iter_blocks(
            self.train, "last", config.negatives, config.batch_size, rng, self.context.device
        ):
            mask = block.history_weight > 0
            histories = Histories.from_lengths(block.history[mask], mask.sum(1), self.train.n_items)
            _, keep = agent.revise_per_candidate(histories, block.candidates)
            slots = mask[:, None].expand(-1, block.candidates.shape[1], -1)
            yield block, slots.new_zeros(slots.shape).masked_scatter_(slots, keep).mT
