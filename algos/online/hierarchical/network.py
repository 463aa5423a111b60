"""The hierarchical agent: the high level picks a category, and the low level an item in it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from recsweep.algos.bandits.features import get_recent_slots
from recsweep.algos.bandits.posterior import Posterior
from recsweep.algos.online.hierarchical.config import HierarchicalConfig
from recsweep.algos.online.hierarchical.risk import MAX_MISS_COUNT, RiskModel
from recsweep.core.environment import HIT, Record
from recsweep.core.histories import NO_ITEM

STATE_SIZE = 5
ITEM_SIZE = 6
MASKED_LOGIT = -1e4
"""The logit of a slot that may not be offered."""

Chooser = Callable[[Tensor], Tensor]
"""Picks one column for each row of logits."""


class Decision(NamedTuple):
    """One turn of a batch of episodes."""

    slots: Tensor
    """What to offer."""
    values: Tensor
    """Episodes by slots: the expected reward now, plus that to come if the user stays."""
    columns: dict[str, Tensor]
    """This turn's columns of the learner's batch."""


class Level(nn.Module):
    """Chooses among options. Their logits start from the values, and a network adjusts them."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.options = nn.Linear(ITEM_SIZE, hidden_size, bias=False)
        self.context = nn.Linear(STATE_SIZE, hidden_size)
        self.output = nn.Parameter(torch.zeros(hidden_size))

    def forward(self, state: Tensor, options: Tensor) -> Tensor:
        """`options` is (episodes, options, 1 + ITEM_SIZE): the value's logit, then features."""
        hidden = self.options(options[..., 1:]) + self.context(state)[:, None]
        logits: Tensor = options[..., 0] + hidden.relu() @ self.output
        return logits


class HierarchicalNetwork(nn.Module):
    """The two levels, the critic and the risk model.

    Args:
        config: The agent's settings.
        members: Categories by slots.
        embeddings: Each slot's embedding.
        categories: Each slot's catalogue categories.
        scale: The episodes' turns, and the reward for a miss in units of the rewards' range.
    """

    members: Tensor
    scale: Tensor

    def __init__(
        self,
        config: HierarchicalConfig,
        members: Tensor,
        embeddings: Tensor,
        categories: Tensor,
        scale: Tensor,
    ) -> None:
        super().__init__()
        self.config, self.turns, self.floor = config, int(scale[0]), float(scale[1])
        self.register_buffer("members", members)
        self.register_buffer("scale", scale)
        self.high, self.low = Level(config.hidden_size), Level(config.hidden_size)
        self.risk = RiskModel(embeddings, categories, config.memory)
        self.critic = nn.Sequential(
            nn.Linear(STATE_SIZE, config.hidden_size), nn.ReLU(), nn.Linear(config.hidden_size, 1)
        )

    def predict_rate(self, state: Tensor) -> Tensor:
        """Return the expected reward for each remaining turn, in the actor's `unit`."""
        rate: Tensor = state[:, 0] + 0.1 * self.critic(state)[:, 0]
        return rate


class Actor:
    """Takes decisions with a network's weights as they are now. Gradients must be off."""

    def __init__(self, network: HierarchicalNetwork, posterior: Posterior) -> None:
        self.network, self.posterior, self.config = network, posterior, network.config
        self.pair_hazards, self.lag_weights = (
            network.risk.compute_pair_hazards(),
            network.risk.get_lag_weights(),
        )
        prior = posterior.priors[-1]
        self.unit = (prior.max() + network.floor).clamp_min(1e-6)
        steps = torch.arange(network.turns, device=prior.device)
        self.horizons = pad((self.config.discount**steps).cumsum(0), (1, 0))
        # Each item's mean covariance with the best items, and its mean pair hazard with them.
        best = slice(min(posterior.size, 64))
        deviations = posterior.covariance.diagonal().sqrt().clamp_min(1e-6)
        information = posterior.covariance[:, best].abs().mean(1) / deviations
        static = [prior, information]
        static = [(x - x[best].mean()) / x[best].std(correction=0).clamp_min(1e-6) for x in static]
        self.static = torch.stack([*static, 5 * self.pair_hazards[:, best].mean(1)], 1).clamp(-3, 3)

    def select_action(
        self,
        record: Record[Tensor],
        offsets: Tensor,
        choose: Chooser,
        risk_weight: Tensor | float = 1,
    ) -> Decision:
        """Pick a category and then an item in it.

        Args:
            record: The episodes so far.
            offsets: Episodes by slots, added to the values. `MASKED_LOGIT` masks a slot.
            choose: Samples from logits in training, and otherwise takes the highest.
            risk_weight: For each episode, what the cost of the user's leaving is multiplied by.
        """
        network, config, size = self.network, self.config, self.posterior.size
        belief = self.posterior.condition_on(record)
        recent = get_recent_slots(belief.slots, config.memory, size)
        weights = self.lag_weights.expand(recent.shape)
        hazard = embedding_bag(recent, self.pair_hazards, mode="sum", per_sample_weights=weights)
        risk = 1 - hazard.clamp_max_(30).neg_().exp_()

        average = belief.mean[:, :size].mean(1)
        best = torch.maximum((belief.mean + offsets).amax(1), average)
        remaining = network.turns - (record.items != NO_ITEM).sum(1) % network.turns
        state = self._encode_state(record, best, average, remaining)
        rate = self.unit * network.predict_rate(state)
        future_value = risk_weight * config.discount * self.horizons[remaining - 1]
        future_value = future_value * rate.clamp_min(0)
        values = belief.mean.addcmul(risk, -future_value[:, None])
        masked = values + offsets
        spread = (best - average).clamp_min(1e-3 * self.unit)[:, None]

        def encode_options(slots: Tensor) -> Tensor:
            value = masked.gather(1, slots)
            gap = (value - value.amax(1, keepdim=True)) / spread
            mean = (belief.mean.gather(1, slots) - best[:, None]) / spread
            logit = (gap / config.temperature).clamp_min(MASKED_LOGIT)
            columns = [logit, 4 * gap.clamp_min(-1), 2 * mean.clamp_min(-2), risk.gather(1, slots)]
            return torch.cat([torch.stack(columns, 2), self.static[slots]], 2)

        members = network.members
        grouped = masked.gather(1, members.flatten().expand(len(state), -1))
        grouped = grouped.view(-1, *members.shape)
        high = encode_options(members.gather(1, grouped.argmax(2).T).T)
        high_logits = network.high(state, high)
        category = choose(high_logits)

        slots = members[category]
        top = masked.gather(1, slots).topk(min(config.candidates, slots.shape[1])).indices
        candidates = slots.gather(1, top)
        low = encode_options(candidates)
        low_logits = network.low(state, low)
        candidate = choose(low_logits)

        actions = torch.stack([category, candidate], 1)
        columns = {"state": state, "high": high, "low": low, "actions": actions, "recent": recent}
        columns["logp"] = compute_log_prob(high_logits, low_logits, actions)
        columns["horizon"], columns["rate"] = self.horizons[remaining], rate / self.unit
        return Decision(candidates.gather(1, candidate[:, None])[:, 0], values, columns)

    def _encode_state(
        self, record: Record[Tensor], best: Tensor, average: Tensor, remaining: Tensor
    ) -> Tensor:
        played = (record.items != NO_ITEM).sum(1)
        rewards = torch.stack([best, average, record.responses.sum(1) / (played + 1)], 1)
        rewards = ((rewards + self.network.floor) / self.unit).clamp_max(30)
        progress = [remaining / self.network.turns, count_miss_streak(record) / MAX_MISS_COUNT]
        return torch.cat([rewards, torch.stack(progress, 1)], 1)


def compute_log_prob(high_logits: Tensor, low_logits: Tensor, actions: Tensor) -> Tensor:
    high = high_logits.log_softmax(1).gather(1, actions[:, :1])
    return (high + low_logits.log_softmax(1).gather(1, actions[:, 1:]))[:, 0]


def count_miss_streak(record: Record[Tensor]) -> Tensor:
    missed = (record.items != NO_ITEM) & (record.responses < HIT)
    return missed[:, -MAX_MISS_COUNT:].flip(1).cumprod(1).sum(1)
