"""A task and a stateful user model that the product does not ship."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from recsweep import Histories
from recsweep.core.environment import UserModel
from recsweep.envs.interactive import InteractiveEnv
from recsweep.evaluation.online.task import OnlineTask
from recsweep.evaluation.protocol import Protocol
from recsweep.evaluation.task import Fold, Scores, Task


class FatiguedUsers(UserModel):
    """Each hit halves the response to later ones. Policies see the count of hits."""

    def __init__(self, responses):
        self.responses = responses

    def reset(self, users, rng):
        likes = torch.tensor(self.responses.toarray(), device=users.device)[users]
        return {"likes": likes, "hits": likes.new_zeros(len(users))}

    def step(self, state, slates, rng):
        liked = state["likes"].gather(1, slates)
        return state | {"hits": state["hits"] + liked.sum(1)}, liked / 2 ** state["hits"][:, None]

    def observe(self, state):
        return state["hits"][:, None]


class FatigueTask(OnlineTask):
    def make_fold(self, data, part, seed):
        fold = super().make_fold(data, part, seed)
        envs = {name: getattr(fold, name) for name in ("environment", "validation", "held_out")}
        for name, env in envs.items():
            envs[name] = InteractiveEnv(FatiguedUsers(env.responses), env.turns, slate_size=2)
        return replace(fold, **envs)


class FirstItemProtocol(Protocol):
    list_length: int = 1

    def get_default_metrics(self):
        return ["accuracy"]


@dataclass(frozen=True, kw_only=True)
class FirstItemFold(Fold):
    targets: np.ndarray


class FirstItemTask(Task):
    """Predicts the first item of users who have no history yet."""

    Config = FirstItemProtocol

    def make_fold(self, data, part, seed):
        log, rows = data.histories, np.arange(len(data.histories))
        users, train = rows[(part == "test") :: 4], log.take(rows[rows % 4 > 1]).numbered()
        return FirstItemFold(train=train, users=users, targets=log.items[log.indptr[users]])

    def score(self, model, fold, seed, lists=None):
        scores = model.score(Histories.from_lists([[]], fold.train.n_items))[0]
        listed = np.argsort(-scores)[: self.protocol.list_length]
        return Scores({"accuracy": np.isin(fold.targets, listed).astype(float)})
