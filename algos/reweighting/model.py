"""`chrl-plus` as a recommender: weigh the history, then let `blend` score it."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from recsweep.algos.baselines.blend.model import Adjustment, Blend
from recsweep.algos.common.categories import check_count
from recsweep.algos.common.nested_state import add_prefix, dump_weights, load_weights, strip_prefix
from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.reweighting.config import ChrlPlusConfig
from recsweep.algos.reweighting.network import Encoder, Network
from recsweep.algos.reweighting.trainer import ReweightingTrainer
from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.context import FitContext, State
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender

MIN_KEPT_WEIGHT = 0.5
"""An item is set aside where every scorer gives it less than this much of an equal share."""
KEPT_SHARE_USERS = 4096


class ChrlPlus(Recommender[ChrlPlusConfig]):
    Config = ChrlPlusConfig
    scores_per_batch = Blend.scores_per_batch

    def check(self, train: Histories) -> None:
        check_count(self.config.categories, train.n_items)
        if train.lengths.max() < 2:
            raise InputError("chrl-plus needs users with two or more items to learn from.")
        Blend(self.config.base_settings).check(train)

    def memory(self, train: Histories) -> int:
        # To be validated after each epoch, it keeps both of its bases.
        return Blend(self.config.base_settings).memory(train) * (2 if self.patience else 1)

    @property
    def patience(self) -> int | None:
        return self.config.patience

    def trainer(self, train: Histories, context: FitContext) -> ReweightingTrainer:
        self.check(train)
        return ReweightingTrainer(self.config, train, context, self._set_components)

    def fit(self, train: Histories, context: FitContext) -> None:
        super().fit(train, context)
        rows = context.rng("kept share").permutation(len(train))[:KEPT_SHARE_USERS]
        self.kept_share = float(self.compute_keep_mask(train.take(rows)).mean())

    def score(self, histories: Histories) -> Array:
        return self.base.score_adjusted(histories, None, self.compute_adjustment(histories))

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        return self.base.score_adjusted(histories, candidates, self.compute_adjustment(histories))

    def score_supported(self, batch: Batch) -> Array:
        def score_masked(histories: Histories, candidates: Array, mask: Array) -> Array:
            return self.base.score_masked(
                histories, candidates, mask, self.compute_adjustment(histories)
            )

        return batch.rescored(self, score_masked)

    @torch.no_grad()
    def compute_adjustment(self, histories: Histories) -> Adjustment | None:
        """What the network changes in the base's scoring of `histories`, if it is used."""
        return self.network.forward(self.encoder.encode(histories)) if self.reweights else None

    def compute_shares(self, histories: Histories, adjustment: Adjustment) -> Array:
        """(entries, scorers): each item's weight under `adjustment`, where 1 is an equal share."""
        weights = self.base.compute_weights(histories, adjustment).numpy()
        return np.asarray(weights * histories.lengths[histories.rows, None])

    def compute_keep_mask(
        self, histories: Histories, adjustment: Adjustment | None = None
    ) -> Array:
        """A mask of the entries that are not set aside. `adjustment` is computed if omitted."""
        if not (adjustment := adjustment or self.compute_adjustment(histories)):
            return np.ones(len(histories.items), bool)
        return np.asarray(
            self.compute_shares(histories, adjustment).max(1, initial=0) >= MIN_KEPT_WEIGHT
        )

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        if not len(items):
            return []
        if not (adjustment := self.compute_adjustment(history)):
            return self.base.explain(history, items)
        votes, keep = (
            self.base.compute_votes(history, items, adjustment),
            self.compute_keep_mask(history, adjustment),
        )
        reasons = explain_votes(history.items[keep], votes[keep])
        return [replace(reason, set_aside=history.items[~keep].tolist()) for reason in reasons]

    def notes(self) -> list[str]:
        if self.reweights:
            return []
        return ["Reweighting did not help held-back users, so blend is used as it is."]

    def diagnostics(self) -> dict[str, Any]:
        return {"kept_share": self.kept_share}

    def state(self) -> State:
        state = {"reweights": np.array([self.reweights])}
        if self.encoder.categories is not None:
            state["categories"] = self.encoder.categories
        state |= add_prefix("network.", dump_weights(self.network))
        return state | add_prefix("base.", self.base.state())

    def load_state(self, state: State) -> None:
        base = Blend(self.config.base_settings)
        base.load_state(strip_prefix("base.", state))
        network = Network(self.config, np.random.default_rng(0))
        load_weights(network, strip_prefix("network.", state))
        self._set_components(
            Encoder(base, state.get("categories")), network, bool(state["reweights"][0])
        )

    def _set_components(self, encoder: Encoder, network: Network, reweights: bool) -> None:
        self.base, self.encoder = encoder.base, encoder
        self.network, self.reweights = network, reweights
