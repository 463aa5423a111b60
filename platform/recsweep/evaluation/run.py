"""One run: fit a model on a fold with one seed, and score it."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from recsweep.core.context import FitContext
from recsweep.core.histories import Array
from recsweep.core.recommender import Recommender
from recsweep.evaluation.protocol import Protocol
from recsweep.evaluation.registry import get_task
from recsweep.evaluation.task import Fold
from recsweep.training.fit import FitResult, fit_model, prepare_runtime
from recsweep.training.monitor import Monitor


@dataclass(frozen=True)
class Run:
    metrics: dict[str, float]
    """The protocol's metrics, and their means in the groups that `groups.py` defines."""
    per_user: dict[str, Array]
    """The metrics that each user has, in the order of the fold's users."""
    seconds: dict[str, float]
    """`fit` and `evaluate`."""
    stages: dict[str, float]
    """Seconds of the parts of `fit`."""
    curves: dict[str, list[tuple[float, float]]]
    diagnostics: dict[str, Any]
    notes: list[str]
    device: str
    leaked: dict[str, float] = field(default_factory=dict)
    """In an audit, the same weights' metrics with the label leak. They are invalid as results."""
    negatives: list[int] = field(default_factory=list)
    """In sampled ranking, the minimum and maximum count of negatives per user."""
    catalogue: bool = False
    """Whether the data had a catalogue."""


def describe_protocol(protocol: Protocol, runs: Collection[Run]) -> str:
    """Return the label of `protocol`, with the negative counts and catalogue use of `runs`."""
    negatives = [count for run in runs for count in run.negatives]
    return protocol.describe(negatives, any(run.catalogue for run in runs))


def run_once(
    unfitted: Recommender[Any],
    fold: Fold,
    protocol: Protocol,
    context: FitContext,
    monitor: Monitor | None = None,
    objective: str | None = None,
    lists: Any = None,
) -> Run:
    """Fit a model on a fold and score it.

    Args:
        unfitted: The model to copy. It is left as it is.
        fold: The training data, the input histories and the targets.
        protocol: How the data is split and scored.
        context: The seed, the threads and the device. It receives the curves and the stages' times.
        monitor: Receives a report after each epoch, and provides the checkpoint to resume from.
        objective: The metric that early stopping maximises. Unset, the protocol's first.
        lists: Receives each user's top items.
    """
    with prepare_runtime(unfitted, context.threads):
        start = time.perf_counter()
        fitted = fit_fold(unfitted, fold, protocol, context, monitor, objective)
        return score_fold(fitted, fold, protocol, context, time.perf_counter() - start, lists)


def fit_fold(
    unfitted: Recommender[Any],
    fold: Fold,
    protocol: Protocol,
    context: FitContext,
    monitor: Monitor | None = None,
    objective: str | None = None,
) -> FitResult:
    """Fit on `fold.train` with early stopping. The parameters are as in `run_once`."""
    task, metric = get_task(protocol), objective or protocol.user_metrics[0]
    validation = partial(task.make_validation, fold, metric, context.seed)
    return fit_model(unfitted, fold.train, task.make_context(fold, context), validation, monitor)


def score_fold(
    fitted: FitResult,
    fold: Fold,
    protocol: Protocol,
    context: FitContext,
    fit_seconds: float = 0.0,
    lists: Any = None,
) -> Run:
    """Score the result of `fit_fold` on `fold`, with the `context` that it was fitted with."""
    start, diagnostics = time.perf_counter(), fitted.model.diagnostics()
    scores = get_task(protocol).score(fitted.model, fold, context.seed, lists)
    diagnostics = diagnostics | scores.diagnostics
    return Run(
        metrics=scores.means,
        per_user=scores.per_user,
        seconds={"fit": fit_seconds, "evaluate": time.perf_counter() - start},
        stages=context.seconds,
        curves=context.curves,
        diagnostics=diagnostics | ({"best_epoch": fitted.best_epoch} if fitted.best_epoch else {}),
        notes=[*fold.notes, *fitted.get_notes()],
        device=context.device,
        leaked=scores.leaked,
        negatives=fold.negative_counts,
        catalogue=fold.features is not None,
    )
