"""What a model is given besides its data while it is fitted."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from recsweep.core import seeding
from recsweep.core.environment import Environment
from recsweep.core.histories import Array
from recsweep.core.items import ItemFeatures
from recsweep.core.trainer import Trainer

State = dict[str, Array]
StageCache = Callable[[str, Mapping[str, Any], Callable[[], State]], State]
Curves = dict[str, list[tuple[float, float]]]


class Loop:
    """Runs every epoch of a trainer. `recsweep.training` adds validation and checkpoints."""

    def run(self, model: Any, trainer: Trainer, context: "FitContext") -> None:
        for epoch in range(trainer.epochs):
            for curve, value in trainer.train_epoch(epoch).items():
                context.record(curve, epoch + 1, value)
        trainer.update_model()

    def uses_validation(self, model: object) -> bool:
        """Whether validation decides how long `model` trains, which rules out caching it."""
        return False


@dataclass
class FitContext:
    """What a model is given besides its training data. recsweep makes one for each fit."""

    seed: int = 0
    """The seed of this fit. Draw random numbers with `rng`."""
    device: str = "cpu"
    """Where torch should run, if the model sets `uses_torch`."""
    threads: int = 1
    """How many threads the fit may use."""
    cache: StageCache | None = None
    """The store behind `shared`. A sweep sets it, and keys it by the data, seed and code."""
    seconds: dict[str, float] = field(default_factory=dict)
    """The seconds that `timed` has measured for each stage."""
    curves: Curves = field(default_factory=dict)
    """The points that `record` has added to each learning curve."""
    split: str = "leave-one-out"
    """The split that the model is scored on, so that it can train for that task."""
    environment: Environment | None = None
    """On the interactive split, the training users, with whom a policy may train."""
    items: ItemFeatures | None = None
    """The catalogue, if there is one: the items of the training data, and then the new ones."""
    min_readers: int = 1
    """The threshold under which the model will be scored or served."""
    loop: Loop = field(default_factory=Loop)
    """The training loop that `train` uses."""
    scope: str = ""
    """Names the part of the data that is being fitted, where that is not all of it."""

    def rng(self, purpose: str, *keys: int) -> np.random.Generator:
        """Return a NumPy generator that depends only on the seed and the arguments.

        Args:
            purpose: A name for the stream, such as `"negatives"`.
            *keys: Numbers that tell streams of one purpose apart, such as the epoch.
        """
        return seeding.make_rng(self.seed, purpose, *keys)

    def train(self, model: Any, trainer: Trainer) -> None:
        """Run a trainer in the training loop, and close it.

        Args:
            model: The model that is scored on validation data after each epoch, if any is.
            trainer: Its trainer.
        """
        with closing(trainer):
            self.loop.run(model, trainer, self)

    def record(self, curve: str, step: float, value: float) -> None:
        """Add a point to a learning curve, for the report.

        Args:
            curve: The curve's name.
            step: The point's x value, such as the epoch.
            value: Its y value.
        """
        self.curves.setdefault(curve, []).append((float(step), float(value)))

    def record_all(self, curves: Curves) -> None:
        """Add many points to the learning curves.

        Args:
            curves: Pairs of step and value, under each curve's name.
        """
        for curve, points in curves.items():
            self.curves.setdefault(curve, []).extend((step, value) for step, value in points)

    @contextmanager
    def recording(self, into: Curves) -> Iterator[None]:
        """Return a context manager that copies the points that its block records.

        Args:
            into: Receives the points, which `record_all` can replay.
        """
        before = {curve: len(points) for curve, points in self.curves.items()}
        yield
        for curve, points in self.curves.items():
            if added := points[before.get(curve, 0) :]:
                into.setdefault(curve, []).extend(added)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Return a context manager that adds its block's seconds to the report.

        Args:
            stage: The row of the report's table of times.
        """
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - start

    def for_other_data(self, name: str) -> "FitContext":
        """Return a context for fitting on a part of the data, with its own stages and curves.

        Args:
            name: Identifies the part. Cached stages are shared under this name.
        """
        cache = self.cache
        renamed = cache and (lambda stage, *rest: cache(f"{stage}, {name}", *rest))
        return replace(self, cache=renamed, seconds={}, curves={}, scope=f"{self.scope}/{name}")

    def shared(self, stage: str, settings: Mapping[str, Any], build: Callable[[], State]) -> State:
        """Return the arrays that `build` makes, computed once for all trials that agree on them.

        Args:
            stage: A name for these arrays.
            settings: JSON that holds everything that `build` reads but the data and the seed.
            build: Makes the arrays. The caller may change the ones that it gets.
        """
        with self.timed(stage):
            return self.cache(stage, settings, build) if self.cache else build()
