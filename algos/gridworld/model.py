"""`gridworld` and `gridworld-plus`, in the order of the paper's section 4."""

from typing import Any

import numpy as np

from recsweep.algos.common.home import import_with_writable_home
from recsweep.algos.gridworld import tabular
from recsweep.algos.gridworld.biclusters.mining import Biclusters
from recsweep.algos.gridworld.grid import Grid
from recsweep.algos.gridworld.hits import ColdUsers
from recsweep.algos.gridworld.pool import check_pool
from recsweep.algos.gridworld.ranking import (
    find_voters,
    score_supported_grid,
    score_visits,
    score_votes,
)
from recsweep.algos.gridworld.reasons import NO_CELL, find_sources, make_reason
from recsweep.algos.gridworld.rewards import GridState, load_custom_reward, update_pair_rewards
from recsweep.algos.gridworld.settings import GridworldConfig, GridworldPlusConfig
from recsweep.algos.gridworld.similarity import Embedding
from recsweep.algos.gridworld.walk import visit_cells
from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.sparse.rows import (
    dump_rows,
    ensure_contiguous,
    load_rows,
    make_rows,
    unpack_rows,
)
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender
from recsweep.core.seeding import derive_seed, make_rng
from recsweep.core.trainer import Trainer
from recsweep.envs.gridworld import GridworldEnv
from recsweep.envs.gridworld.rules import MOVES, mask_legal_moves

EPOCHS = 10
STEPS_PER_EPOCH = 5_000
"""The budget of an online update (section 4.4), which runs without Ray."""


class Gridworld(Recommender[GridworldConfig]):
    Config = GridworldConfig
    cold: ColdUsers | None

    @property
    def needs_ray(self) -> bool:
        return self.config.walk == "learned"

    def check(self, train: Histories) -> None:
        config = self.config
        if ":" in config.reward:
            first = GridState(np.arange(min(2, len(train))), np.sort(train[0]))
            load_custom_reward(config.reward)(
                first, GridState(first.users, np.sort(train[len(train) - 1]))
            )
        check_pool(config, train)
        if config.rule == "ppo":
            import_with_writable_home("ray.rllib")
            from recsweep.algos.gridworld.algorithm import PPO_DEFAULTS
            from recsweep.algos.rllib.stock import make_ppo_config

            make_ppo_config(PPO_DEFAULTS | config.ppo_settings)

    def memory(self, train: Histories) -> int:
        members = self.config.candidates * int(train.item_counts().max()) // 4
        cells = (self.config.grid_size or 40) ** 2
        steps = cells * self.config.moves * self.config.episode_length
        return 100 * len(train.items) + 24 * members + 24 * cells**2 + 24 * steps

    def fit(self, train: Histories, context: FitContext) -> None:
        if self.config.walk != "learned":
            self._build_grid(train, context)
            return
        trainer = self.trainer(train, context)
        with context.timed("policy"):
            context.train(self, trainer)

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        from recsweep.algos.gridworld.algorithm import PpoTrainer, TableTrainer

        trainer_class = PpoTrainer if self.config.rule == "ppo" else TableTrainer
        env = self.make_env(train, context)
        return trainer_class(env, self.config, context.seed, self.q)

    def make_env(self, train: Histories, context: FitContext) -> GridworldEnv:
        """Lay out the grid, and return the environment that the walk is learned in."""
        self._build_grid(train, context)
        with context.timed("rewards"):
            if self.config.reward == "hits":
                rng = context.rng("cold users")
                self.cold = ColdUsers.draw(self.grid, self.config.simulated_users, rng)
            self.rewards = self.compute_rewards()
        return GridworldEnv(self.rewards, self.config.episode_length)

    def _build_grid(self, train: Histories, context: FitContext) -> None:
        from recsweep.algos.gridworld.build import build_grid

        self.grid = build_grid(self.config, train, context)
        self.seed = derive_seed(context.seed, "walk")
        counts = train.item_counts()
        self.tiebreaks = counts / (counts.max() + 1)
        self.cold = None
        self.rewards, self.q = np.zeros((2, *self.grid.next_cells.shape))

    def compute_rewards(self) -> Array:
        """Return the (cells, actions) reward table, computed from the current states."""
        if self.cold:
            return self.cold.compute_rewards(self.grid, np.arange(len(self.grid.log)))
        return update_pair_rewards(self.grid, np.zeros_like(self.q), np.arange(len(self.q)))

    def score(self, histories: Histories) -> Array:
        grid, rows = self.grid, make_rows(histories.indptr, histories.items, histories.n_items)
        scores = np.empty((len(rows), grid.log.n_items), np.float32)
        for row in range(len(rows)):
            query = grid.make_query(rows[row])
            cells = visit_cells(grid, self.q, self.seed, rows[row], query)
            if query and self.config.ranking == "members":
                score_votes(scores[row], unpack_rows(grid.log), *find_voters(grid, cells, query))
            else:
                score_visits(scores[row], grid.items.take(cells), self.tiebreaks)
        return scores

    def score_supported(self, batch: Batch) -> Array:
        return score_supported_grid(batch, self.grid, self.q, self.seed, self.tiebreaks)

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        cells = self._find_sources(history[0], items)
        return [make_reason(self.grid, c, history[0], i) for c, i in zip(cells, items, strict=True)]

    def learn(self, user: int, history: Histories, liked: Array) -> None:
        """Section 4.4: the user joins the states that the liked items came from."""
        grid, items, users = self.grid, history[0].astype(np.int32), np.array([user])
        source_cells = self._find_sources(items[~np.isin(items, liked)], liked)
        before = self.cold.compute_rewards(grid, users) if self.cold else 0
        joined = grid.add_user(user, items, find_cells_to_join(grid, items, liked, source_cells))
        if self.cold:
            self._update_rewards(self.rewards + (self.cold.compute_rewards(grid, users) - before))
        elif self.config.walk == "learned":
            self._update_rewards(update_pair_rewards(grid, self.rewards, joined))

    def forget(self, user: int) -> None:
        if user >= len(self.grid.log):
            return
        self.grid = self.grid.drop_user(user)
        self.cold = self.cold and self.cold.drop_user(user)
        if self.config.walk == "learned":
            self._update_rewards(self.compute_rewards())

    def diagnostics(self) -> dict[str, Any]:
        if self.config.walk != "learned":
            return {}
        size, values = (
            self.grid.size,
            np.where(mask_legal_moves(self.grid.next_cells), self.q, -np.inf),
        )
        return {
            "grid": {
                "size": size,
                "moves": MOVES[: self.config.moves].tolist(),
                "policy": values.argmax(axis=1).reshape(size, size).tolist(),
                "value": values.max(axis=1).round(6).reshape(size, size).tolist(),
            }
        }

    def notes(self) -> list[str]:
        notes, offered = [], self.grid.items.items
        if self.config.ranking == "members":
            offered = self.grid.log.take(np.unique(self.grid.members.items)).items
        if len(np.unique(offered)) < self.grid.log.n_items / 2:
            notes.append(
                "The grid's states offer under half of the catalogue; the rest is never listed."
            )
        if keys := self.config.find_unused_settings():
            notes.append(f"With the gridworld's switches, these had no effect: {', '.join(keys)}.")
        return notes

    def state(self) -> State:
        grid = self.grid
        state = Biclusters(grid.members, grid.items).state() | dump_rows("log", grid.log)
        state |= {"q": self.q, "rewards": self.rewards, "within": self.tiebreaks}
        state |= {"seed": np.array([self.seed])}
        if grid.embedding:
            state |= grid.embedding.state() | {"taste.common": grid.common}
        return state | (self.cold.state() if self.cold else {})

    def load_state(self, state: State) -> None:
        state = {name: ensure_contiguous(array) for name, array in state.items()}
        embedding, self.cold = None, None
        if self.config.uses_embedding:
            embedding = Embedding.from_state(state, self.config.overlap_weight)
            self.cold = ColdUsers.from_state(state, embedding) if "cold.owners" in state else None
        states, log = Biclusters.from_state(state), load_rows("log", state)
        self.grid = Grid(self.config, states, log, embedding, state.get("taste.common"))
        self.q, self.rewards, self.tiebreaks = state["q"], state["rewards"], state["within"]
        self.seed = int(state["seed"][0])

    def _find_sources(self, history: Array, items: Array) -> Array:
        history = history.astype(np.int32)
        query = self.grid.make_query(history)
        cells = visit_cells(self.grid, self.q, self.seed, history, query)
        return find_sources(self.grid, cells, history, query, items)

    def _update_rewards(self, rewards: Array) -> None:
        changed = (rewards != self.rewards).any(axis=1)
        self.rewards = rewards
        if self.config.rule != "ppo":  # PPO can't train without Ray, so its policy is fixed.
            self.q = update_q_table(self.q, self.grid, rewards, changed, self.seed)


class GridworldPlus(Gridworld):
    Config = GridworldPlusConfig


def find_cells_to_join(grid: Grid, history: Array, liked: Array, source_cells: Array) -> Array:
    """Return each `liked` item's source cell, or else the most similar cell that contains it."""
    cells = source_cells
    if (cells == NO_CELL).any():
        all_cells = grid.rank_cells(history, grid.make_query(history))
        cells = np.where(
            cells == NO_CELL, find_sources(grid, all_cells, history, None, liked), cells
        )
    return np.unique(cells[cells != NO_CELL])


def update_q_table(q: Array, grid: Grid, rewards: Array, changed: Array, seed: int) -> Array:
    """Return `q` after more episodes, which start near the cells whose rewards `changed`."""
    config, next_cells, q = grid.config, grid.next_cells, q.copy()
    nearby = changed | changed[next_cells].any(axis=1)
    first_moves = np.flatnonzero(nearby[:, None] & mask_legal_moves(next_cells))
    length = min(max(1, STEPS_PER_EPOCH // max(1, len(first_moves))), config.episode_length)
    env, rng = GridworldEnv(rewards, length), make_rng(seed, "online")
    for _ in range(EPOCHS if len(first_moves) else 0):
        policy = tabular.make_epsilon_greedy(q, env.allowed, config.epsilon)
        tabular.update_q(
            q, env.allowed, *tabular.play_episodes(env, policy, first_moves, rng), config
        )
    return q
