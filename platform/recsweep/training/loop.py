"""The loop around a `Trainer`: validation, early stopping, checkpoints and live metrics."""

import copy
import math
import pickle
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recsweep.core.context import Curves, FitContext, Loop
from recsweep.core.recommender import Recommender
from recsweep.core.trainer import Trainer
from recsweep.training.global_seeds import seed_globals
from recsweep.training.monitor import EpochReport, Monitor

CHECKPOINTS_PER_TRAINER = 10
MAX_CHECKPOINT_INTERVAL_SECONDS = 60


class Objective(NamedTuple):
    """A metric on validation data, where higher is better."""

    name: str
    score: Callable[[Recommender[Any]], float]


@dataclass
class Progress:
    """The progress of one trainer."""

    epoch: int = 0
    stopped: bool = False
    state: Any = None
    curves: Curves = field(default_factory=dict)
    best_epoch: int = 0
    best_score: float = -math.inf
    best_state: Any = None


@dataclass
class Checkpoint:
    trainers: dict[tuple[str, int], Progress] = field(default_factory=dict)
    best_epoch: int | None = None
    """The epoch that early stopping chose, once it has ended."""
    validation_curve: Curves = field(default_factory=dict)

    @classmethod
    def load_latest(cls, monitor: Monitor) -> "Checkpoint":
        saved = monitor.load_checkpoint()
        return pickle.loads(saved) if saved else cls()


@dataclass
class EpochLoop(Loop):
    """Runs the trainers of one fit. Only that of `model` is validated or stopped early."""

    model: Recommender[Any]
    monitor: Monitor
    checkpoint: Checkpoint
    objective: Objective | None = None
    epochs: int | None = None
    """In a refit, the number of epochs that early stopping chose."""
    progress: Progress | None = None
    """The progress of `model`'s trainer."""
    _trained: Counter[str] = field(default_factory=Counter)

    def uses_validation(self, model: object) -> bool:
        return model is self.model and (self.objective is not None or self.epochs is not None)

    def run(self, model: Any, trainer: Trainer, context: FitContext) -> None:
        prefix = f"{self.monitor.stage} {context.scope}"
        name = f"{prefix} {type(model).__qualname__} {model.config.model_dump_json()}"
        self._trained[name] += 1
        key = (name, self._trained[name])
        # Another trial may have checkpointed this stage, possibly at a later epoch.
        if self.monitor.stage and (
            shared := Checkpoint.load_latest(self.monitor).trainers.get(key)
        ):
            self.checkpoint.trainers[key] = shared
        progress = self.checkpoint.trainers.setdefault(key, Progress())
        is_main = model is self.model
        if is_main:
            self.progress = progress
        if progress.epoch:
            trainer.load_state(copy.deepcopy(progress.state))
            context.record_all(progress.curves)

        epochs = self.epochs if is_main and self.epochs is not None else trainer.epochs
        interval, saved_at = max(1, epochs // CHECKPOINTS_PER_TRAINER), time.monotonic()
        while progress.epoch < epochs and not progress.stopped:
            report = self._train_epoch(
                trainer, progress, context, self.objective if is_main else None
            )
            if self.monitor.keeps_checkpoints and (
                progress.epoch % interval == 0
                or progress.epoch == epochs
                or progress.stopped
                or time.monotonic() - saved_at > MAX_CHECKPOINT_INTERVAL_SECONDS
            ):
                progress.state, saved_at = copy.deepcopy(trainer.state()), time.monotonic()
                report = report._replace(checkpoint=pickle.dumps(self.checkpoint))
            if not self.monitor.report(report) and is_main:
                break
        if model.patience and is_main and 0 < progress.best_epoch < progress.epoch:
            trainer.load_state(progress.best_state)
        trainer.update_model()
        seed_globals(context.seed, "after training")

    def _train_epoch(
        self, trainer: Trainer, progress: Progress, context: FitContext, objective: Objective | None
    ) -> EpochReport:
        seed_globals(context.seed, f"epoch {progress.epoch}")
        with context.recording(progress.curves):
            metrics = {name: float(x) for name, x in trainer.train_epoch(progress.epoch).items()}
            progress.epoch += 1
            score = None
            if objective:
                with context.timed("validation"):
                    score = self._validate(trainer, progress, objective)
                metrics[f"validation {objective.name}"] = score
            for curve, value in metrics.items():
                context.record(curve, progress.epoch, value)
        return EpochReport(progress.epoch, metrics, score, None)

    def _validate(self, trainer: Trainer, progress: Progress, objective: Objective) -> float:
        trainer.update_model()
        score, patience = objective.score(self.model), self.model.patience
        if patience and score > progress.best_score:
            progress.best_epoch, progress.best_score = progress.epoch, score
            progress.best_state = copy.deepcopy(trainer.state())
        elif patience:
            progress.stopped = progress.epoch - progress.best_epoch >= patience
        return score
