"""The base model, and the revision environment that a config builds around it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from recsweep.algos.baselines.ease import Ease
from recsweep.algos.chrl.config import NAIS_SETTINGS, HrlConfig
from recsweep.algos.chrl.states import CandidateEncoder
from recsweep.algos.common import categories
from recsweep.algos.common.cross_fitting import Subset
from recsweep.algos.common.episodes import EpisodePlan, plan_episodes
from recsweep.algos.common.negatives import sample_negatives
from recsweep.algos.registry import build_model
from recsweep.core.context import FitContext
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.envs.history_revision import Encoder, HistoryRevision
from recsweep.envs.history_revision.parts import (
    ModelScorer,
    RecencyEncoder,
    TableScorer,
    load_reward,
)

NAIS_NEGATIVE_COUNT = 99
MAX_FULL_RANKING_ITEMS = 16_000
SAMPLED_NEGATIVE_COUNT = 999
MAX_CACHED_FEATURES = 2**25


def build_base(config: HrlConfig) -> Recommender[Any]:
    flat = config.model_dump(include=NAIS_SETTINGS) if config.base == "nais" else {}
    base = build_model(config.base, flat | config.base_settings)
    if base.needs_ray:
        raise InputError(f"base: {config.base} is itself an agent; choose one such as ease.")
    return base


def make_episode_plan(config: HrlConfig, train: Histories, context: FitContext) -> EpisodePlan:
    options: dict[str, Any] = config.model_dump(include={"prefixes", "cross_fit"})
    return plan_episodes(train, context.rng("held back"), hold_out=config.fallback, **options)


@dataclass
class FittedBase:
    """A fitted base model, and what the agent's observations take from it and from its data."""

    config: HrlConfig
    model: Any
    counts: Array
    device: str = "cpu"
    representatives: Array | None = None
    centres: Array | None = None

    @classmethod
    def fit(cls, config: HrlConfig, data: Histories | Subset, context: FitContext) -> Self:
        train = data.train if isinstance(data, Subset) else data
        base = cls(config, build_base(config), train.item_counts(), context.device)
        if isinstance(data, Subset):
            data.fit(base.model, context)
        else:
            with context.timed("base"):
                base.model.fit(train, replace(context, seconds={}))
        if config.categories:
            rng = context.rng("categories")
            base.centres = categories.sample_centres(base._get_embeddings(), config.categories, rng)
            with context.timed("categories"):
                base.cluster_items()
        return base

    def cluster_items(self) -> None:
        if self.centres is not None:
            result = categories.run_kmeans(self._get_embeddings(), self.centres)
            self.representatives, self.centres = result

    def make_encoder(self) -> Encoder:
        item_map: Any = self.representatives
        item_map = None if item_map is None else torch.tensor(item_map, device=self.device)
        if self.config.state == "candidate":
            return CandidateEncoder(self.model.network, item_map, self.config.categories_in_rewards)
        return RecencyEncoder(self.counts, item_map, self.device)

    def make_env(self, episodes: Histories) -> HistoryRevision:
        config, model, encoder = self.config, self.model, self.make_encoder()
        count = SAMPLED_NEGATIVE_COUNT * (len(self.counts) > MAX_FULL_RANKING_ITEMS)
        scorer: Any = ModelScorer(model, len(self.counts))
        if config.base == "nais":
            scorer = model.network.score_candidates
            count = NAIS_NEGATIVE_COUNT * (config.reward != "likelihood")
        elif self.device != "cpu" and type(model) is Ease and not count:
            table = torch.as_tensor(model.weights, device=self.device)
            scorer = TableScorer(table, model.config.recency_decay)

        def draw_negatives(rows: Array, rng: np.random.Generator) -> Array:
            return sample_negatives(episodes, rows, count, rng)

        fits_cache = len(episodes.items) * encoder.sizes[1] <= MAX_CACHED_FEATURES
        return HistoryRevision(
            episodes,
            encoder,
            scorer,
            load_reward(config.reward),
            draw_negatives if count else None,
            self.device,
            cached=fits_cache and not (count or config.episodes_per_epoch),
        )

    def _get_embeddings(self) -> Array:
        return torch.cat([self.model.network.history, self.model.network.target], 1).cpu().numpy()
