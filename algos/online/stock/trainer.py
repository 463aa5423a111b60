"""Training one of RLlib's own algorithms on the Gymnasium form of the environment."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from recsweep.algos.online.stock.config import SacConfig
from recsweep.algos.rllib.mlp import export_mlp
from recsweep.algos.rllib.stock import StockTrainer
from recsweep.core.context import State
from recsweep.core.environment import Environment
from recsweep.core.errors import InputError
from recsweep.envs.interactive.gym_view import Encoder, InteractiveGymEnv


class CandidateTrainer(StockTrainer):
    """Passes the trained layers to `on_update` whenever the model is to be scored."""

    def __init__(
        self,
        config: Any,
        env: Environment,
        encoder: Encoder,
        settings: Any,
        seed: int,
        on_update: Callable[[State], None],
    ) -> None:
        self.on_update, make_env = on_update, partial(InteractiveGymEnv, env, encoder)
        if isinstance(settings, SacConfig):
            config.target_entropy = _resolve_target_entropy(
                config.target_entropy, settings.target_entropy_ratio, encoder.actions
            )
        super().__init__(config, make_env, settings.epochs, seed, settings.env_runners)

    def update_model(self) -> None:
        self.on_update(export_mlp(self.module))


def _resolve_target_entropy(target: Any, ratio: float, action_count: int) -> float:
    """Replace RLlib's automatic target of -1, which no discrete policy can reach."""
    max_entropy = math.log(action_count)
    if target in ("auto", None):
        return ratio * max_entropy
    if not (isinstance(target, int | float) and 0 <= target <= max_entropy):
        raise InputError(
            f"sac: target_entropy must be from 0 to {max_entropy:.4f} with {action_count} "
            f"candidates, not {target!r}."
        )
    return float(target)
