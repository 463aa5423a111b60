"""Fitting a model: its seeds, threads and Ray, and early stopping followed by a refit."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from recsweep.core.context import FitContext, StageCache, State
from recsweep.core.errors import NoValidationError
from recsweep.core.histories import Histories
from recsweep.core.items import ItemFeatures
from recsweep.core.recommender import Recommender
from recsweep.runtime.threads import limit_threads
from recsweep.training.global_seeds import preserve_rng_state, seed_globals
from recsweep.training.loop import Checkpoint, EpochLoop, Objective
from recsweep.training.monitor import Monitor


class Validation(NamedTuple):
    """Training data without its validation part, and how a model fitted on it is scored."""

    train: Histories
    objective: Objective
    items: ItemFeatures | None = None
    """With a catalogue, the features in the numbers that the items have in `train`."""


class FitResult(NamedTuple):
    model: Recommender[Any]
    best_epoch: int | None
    """The epoch that early stopping chose, if the model has a `patience`."""

    def get_notes(self) -> list[str]:
        notes = self.model.notes()
        if self.best_epoch:
            return [*notes, "The number of epochs was chosen by early stopping on validation data."]
        if self.model.patience:
            return [*notes, "Nothing was validated, so training did not stop early."]
        return notes


@contextmanager
def prepare_runtime(model: Recommender[Any], threads: int) -> Iterator[None]:
    """Set up torch and Ray if `model` needs them, and the `threads` limit, for the block."""
    with ExitStack() as stack:
        if model.uses_torch:
            importlib.import_module("torch")  # so that it is seeded, and its import is not timed
        if model.needs_ray:
            from recsweep.runtime.local import local_ray

            stack.enter_context(local_ray(gpus=False, preload=["ray.rllib.algorithms"]))
        stack.enter_context(limit_threads(threads))
        stack.enter_context(preserve_rng_state())
        yield


def fit_model(
    unfitted: Recommender[Any],
    train: Histories,
    context: FitContext,
    validation: Callable[[], Validation],
    monitor: Monitor | None = None,
) -> FitResult:
    """Fit a new model with the class and config of `unfitted`, inside `prepare_runtime`.

    Args:
        unfitted: The model to copy. It is left as it is.
        train: The data to learn from.
        context: The seed and device. It receives the learning curves and the stages' times.
        validation: Called if the model stops early or the monitor prunes. Where its training data
            is not `train` itself, the model stops early on that data, and is then refitted on
            `train` for the best number of epochs.
        monitor: Receives a report after each epoch, and provides the checkpoint to resume from.
    """
    monitor = monitor or Monitor()
    checkpoint = Checkpoint.load_latest(monitor)

    def fit(data: Histories, context: FitContext, **options: Any) -> EpochLoop:
        seed_globals(context.seed, "fit")  # before the constructor, which may draw initial weights
        loop = EpochLoop(type(unfitted)(unfitted.config), monitor, checkpoint, **options)
        loop.model.fit(data, replace(context, loop=loop, cache=_make_seeded_cache(context)))
        return loop

    if not (unfitted.patience or monitor.prunes):
        return FitResult(fit(train, context).model, None)
    try:
        held_out = validation()
    except NoValidationError:
        return FitResult(fit(train, context).model, None)
    if held_out.train is train:
        loop = fit(train, context, objective=held_out.objective)
        return FitResult(loop.model, _get_best_epoch(loop))
    if unfitted.patience and checkpoint.best_epoch is None:
        search = replace(context.for_other_data("early stopping"), items=held_out.items)
        with context.timed("early stopping"):
            best = _get_best_epoch(fit(held_out.train, search, objective=held_out.objective))
        curve = f"validation {held_out.objective.name}"
        checkpoint = Checkpoint({}, best, {curve: search.curves[curve]} if best else {})
    context.record_all(checkpoint.validation_curve)
    return FitResult(fit(train, context, epochs=checkpoint.best_epoch).model, checkpoint.best_epoch)


def _get_best_epoch(loop: EpochLoop) -> int | None:
    return (loop.progress.best_epoch or None) if loop.progress else None


def _make_seeded_cache(context: FitContext) -> StageCache:
    """Return a cache that reseeds around each stage, so that cache hits change no draws."""

    def run_stage(name: str, settings: Mapping[str, Any], build: Callable[[], State]) -> State:
        seed_globals(context.seed, name)
        arrays = context.cache(name, settings, build) if context.cache else build()
        seed_globals(context.seed, f"after {name}")
        return arrays

    return run_stage
