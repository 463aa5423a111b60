"""The one loop that plays whole episodes, for training and for evaluation."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from recsweep.core.environment import BatchState, Episodes, Observation, Record
from recsweep.core.policy import Action
from recsweep.core.trajectories import Trajectories


def collect_trajectories(
    episodes: Episodes,
    turns: int,
    act: Callable[[Observation, BatchState, np.random.Generator], Action],
    rng: np.random.Generator,
    state: BatchState | None = None,
) -> Trajectories:
    """Play new episodes to their ends.

    On a GPU every turn has the whole batch, and none waits for the device. On a CPU, where reading
    the mask is free, the policy is not asked about finished episodes.

    Args:
        episodes: What an environment's `reset` returned.
        turns: The environment's `turns`.
        act: A policy's `act`, or a function like it.
        rng: The policy's source of randomness.
        state: The policy's initial state.
    """
    users, state = episodes.record.users, state or {}
    rows = torch.arange(len(users), device=users.device)
    done = torch.zeros_like(users, dtype=torch.bool)
    steps: list[BatchState] = []
    actions: list[BatchState] = []
    for turn in range(turns):
        observation = active = episodes.observe()
        if len(rows) < len(users):
            record = Record(*(part.index_select(0, rows) for part in observation.record))
            active = observation._replace(record=record, features=observation.features[rows])
        slates, log_probs, state, extras = act(active, state, rng)
        slates = _scatter_rows(slates, rows, len(users))
        step = episodes.step(slates)
        actions.append({"cells": rows * turns + turn, "log_probs": log_probs} | (extras or {}))
        steps.append(
            {
                "observations": observation.features,
                "slates": slates,
                "responses": episodes.record.responses[:, -observation.slate_size :].clone(),
                "rewards": step.rewards,
                "terminated": step.left,
                "truncated": step.done & ~step.left,
                "finished": done,
            }
        )
        done = step.done
        if done.is_cpu and (ended := done[rows]).any():
            if not len(running := (~ended).nonzero()[:, 0]):
                break
            rows, state = rows[running], {name: x[running] for name, x in state.items()}

    columns = {name: torch.stack([step[name] for step in steps]) for name in steps[0]}
    played = torch.arange(len(steps), device=users.device)
    columns = {name: _scatter_rows(x, played, turns).transpose(0, 1) for name, x in columns.items()}
    outputs = {name: torch.cat([action[name] for action in actions]) for name in actions[0]}
    cells, finished = outputs.pop("cells"), columns.pop("finished")
    for name, values in outputs.items():
        outputs[name] = _scatter_rows(values, cells, len(users) * turns).unflatten(0, (-1, turns))
    columns["log_probs"] = outputs.pop("log_probs")
    columns, outputs = (
        {name: _zero_cells(values, finished) for name, values in part.items()}
        for part in (columns, outputs)
    )
    return Trajectories(users, **columns, extras=outputs)


def _scatter_rows(values: Tensor, rows: Tensor, row_count: int) -> Tensor:
    """`row_count` rows: `values` at the distinct `rows`, and zeros elsewhere."""
    return values.new_zeros((row_count, *values.shape[1:])).index_copy_(0, rows, values)


def _zero_cells(values: Tensor, mask: Tensor) -> Tensor:
    return values.masked_fill_(mask.view(*mask.shape, *[1] * (values.ndim - 2)), 0)
