"""`gridworld-online`: the gridworld as its paper's section 4.4 has it, learning from each hit."""

import copy
from dataclasses import replace

import numpy as np

from recsweep.algos.gridworld.model import Gridworld
from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.core.context import FitContext, State
from recsweep.core.environment import HIT, Record
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.policy import Policy, get_training_environment, mark_offered

Hits = tuple[int, tuple[int, ...]]
"""A user, and their hits so far in order."""


class GridworldOnline(Policy[GridworldConfig]):
    """After a hit, the user joins the state that the item came from, and the walk is relearned.

    Each episode changes its own copy of the fitted model, so no user's responses reach another's.
    """

    Config = GridworldConfig
    scores_per_batch = 2**16  # few episodes at a time, since each has its copy

    def __init__(self, config: GridworldConfig) -> None:
        super().__init__(config)
        self.fitted = Gridworld(config)
        self._cache: dict[Hits, tuple[Gridworld, Array]] = {}

    @property
    def needs_ray(self) -> bool:
        return self.fitted.needs_ray

    def check(self, train: Histories) -> None:
        self.fitted.check(train)

    def memory(self, train: Histories) -> int:
        return self.fitted.memory(train)

    def fit(self, train: Histories, context: FitContext) -> None:
        get_training_environment(context)
        self.fitted.fit(train, context)

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        episodes = [
            (int(user), tuple(dict.fromkeys(items[responses >= HIT].tolist())))
            for user, items, responses in zip(*record, strict=True)
        ]
        self._cache = {hits: self._replay_hits(hits) for hits in set(episodes)}
        scores = np.stack([self._cache[hits][1] for hits in episodes])
        return np.where(mark_offered(record, allowed.shape[1]), -np.inf, scores)

    def notes(self) -> list[str]:
        return self.fitted.notes()

    def forget(self, user: int) -> None:
        self.fitted.forget(user)
        self._cache = {}

    def state(self) -> State:
        return self.fitted.state()

    def load_state(self, state: State) -> None:
        self.fitted.load_state(state)
        self._cache = {}

    def _replay_hits(self, hits: Hits) -> tuple[Gridworld, Array]:
        """Return the model updated with `hits`, and its scores. Reuses the last turn's `_cache`."""
        if hits in self._cache:
            return self._cache[hits]
        (user, items), log = hits, self.fitted.grid.log
        known = user != UNSEEN_USER and user < len(log)
        start, history_items = len(items), log[user].tolist() if known else []
        while start and (user, items[:start]) not in self._cache:
            start -= 1

        def make_history(count: int) -> Histories:
            row = list(dict.fromkeys([*history_items, *items[:count]]))
            return replace(Histories.from_lists([row], log.n_items), users=np.array([user]))

        model = self._cache[user, items[:start]][0] if start else self.fitted
        model = copy.deepcopy(model) if items else model
        for turn in range(start, len(items)):
            model.learn(
                user if known else len(log), make_history(turn + 1), np.array([items[turn]])
            )
        return model, model.score(make_history(len(items)))[0]
