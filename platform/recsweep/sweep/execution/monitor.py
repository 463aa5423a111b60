"""A running trial's interface to its sweep: reports, pruning, checkpoints and shared stages."""

import json
import math
import re
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import ray
from ray import tune

from recsweep.core.context import Curves, FitContext, State
from recsweep.core.errors import InputError
from recsweep.sweep.config.code import get_import_root
from recsweep.sweep.config.schema import SweepConfig
from recsweep.sweep.execution.checkpoints import load_checkpoint, save_checkpoint
from recsweep.sweep.jobs import Job, hash_json
from recsweep.sweep.plan import Plan, strip_ids
from recsweep.training.monitor import EpochReport, Monitor

CURVES = "recsweep.curves"
PAYLOAD = "recsweep"
"""The key of a result that holds the `TrialResult`, or a list of (epoch, metrics)."""
REPORT_INTERVAL = 0.2
"""A report costs milliseconds, so faster epochs are batched, unless the config has callbacks."""


@dataclass(frozen=True)
class SweepContext:
    """What all trials of a sweep have in common."""

    data: dict[str, Any]
    """A reference to each data set, by its digest."""
    config: SweepConfig
    code: dict[str, str]
    import_roots: list[str]
    user_objects: Any
    """A reference to the protocol and the classes: unpickling them needs `import_roots`."""
    digest: str
    store: Any
    cache: Path
    driver_node: str

    @classmethod
    def from_plan(cls, plan: Plan, store: Any, cache: Path) -> Self:
        data = {
            key: ray.put(strip_ids(log, plan.config.protocol)) for key, log in plan.data.items()
        }
        callbacks = dict.fromkeys(plan.config.callbacks)
        cleared: dict[str, Any] = {
            "data": [],
            "read": None,
            "protocol": None,
            "callbacks": callbacks,
        }
        config = plan.config.model_copy(update=cleared)
        node = ray.get_runtime_context().get_node_id()
        roots = [str(get_import_root(module)) for module in plan.code]
        roots += sys.path if plan.classes else []  # a notebook's class may use any module there
        protocol = plan.config.protocol
        objects = ray.put((protocol, plan.classes))
        hashed = hash_json([protocol, config.objective, sorted({s.code for s in plan.studies})])
        return cls(data, config, plan.code, roots, objects, hashed, store, cache.absolute(), node)

    def call_on_cache(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function` on the cache. Only other nodes use the actor, which is 10x slower."""
        if ray.get_runtime_context().get_node_id() == self.driver_node:
            return function(self.cache, *arguments)
        return ray.get(self.store.call.remote(function, *arguments))


def report_to_tune(metrics: Mapping[str, float], payload: object) -> None:
    """Trackers such as MLflow refuse a name like `ndcg@10`."""
    safe = {re.sub(r"[^\w ./-]", "_", k.replace("@", "_at_")): v for k, v in metrics.items()}
    tune.report(safe | {PAYLOAD: payload})


class TrialMonitor(Monitor):
    keeps_checkpoints = True

    def __init__(self, job: Job, shared: SweepContext, context: FitContext) -> None:
        self._job, self._shared, self._context, self._run = job, shared, context, hash_json(job.key)
        self.prunes, self.pruned = job.medians is not None, dict[str, int]()
        self._pending, self._sent_at = list[tuple[int, dict[str, float]]](), -math.inf

    def load_checkpoint(self) -> bytes | None:
        return cast(
            bytes | None, self._shared.call_on_cache(load_checkpoint, self.stage or self._run)
        )

    def report(self, report: EpochReport) -> bool:
        (epoch, metrics, validation, checkpoint), config = report, self._shared.config
        median = None if validation is None else (self._job.medians or {}).get(epoch)
        curve = self._context.curves.get(f"validation {config.objective}", ())
        if median is not None and max(score for _, score in curve) < median:
            self.pruned = {"pruned_epoch": epoch}
        elif checkpoint:  # not once pruned, or a resumed run would go on
            self._shared.call_on_cache(save_checkpoint, self.stage or self._run, checkpoint)
        self._pending.append((epoch, metrics))
        if config.callbacks or time.monotonic() - self._sent_at > REPORT_INTERVAL:
            report_to_tune(metrics | {"epoch": epoch}, self._pending)
            self._pending, self._sent_at = [], time.monotonic()
        return not self.pruned

    def get_or_build_stage(
        self, name: str, settings: Mapping[str, Any], build: Callable[[], State]
    ) -> State:
        """A trial can't tell whether it built a stage: it gets the same arrays and curves."""
        run, store, context = self._job.key, self._shared.store, self._context
        # Built-in models share stages by name. A user's model may reuse a name for other data.
        module = getattr(build, "__module__", None) or run.model
        builtin = module.startswith("recsweep.") and ":" not in run.model
        identity = [run.digest, run.part, run.seed, self._shared.digest, context.device, name]
        key = hash_json([*identity, dict(settings), None if builtin else [run.model, module]])
        trial = tune.get_context().get_trial_id()
        if cached := ray.get(store.acquire.remote(key, trial, self._job.searched)):
            stage = {name: array.copy(order="A") for name, array in ray.get(cached[0]).items()}
            context.record_all(json.loads(stage.pop(CURVES).item()))
            return stage
        # Checkpoints are now the stage's own, for whichever trial takes over after a crash.
        outer, self.stage, built = self.stage, key, None
        try:
            with context.recording(curves := Curves()):
                stage = {name: np.asarray(array).copy(order="A") for name, array in build().items()}
            if objects := [name for name, array in stage.items() if array.dtype.hasobject]:
                raise InputError(f"A stage holds numeric arrays, and {objects[0]!r} is not one.")
            built = stage | {CURVES: np.array(json.dumps(curves))}
        finally:
            self.stage = outer
            ray.get(store.put.remote(key, built))
        return stage
