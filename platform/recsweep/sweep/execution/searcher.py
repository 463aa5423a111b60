"""A Tune Searcher that suggests a schedule's jobs as resources free up, and records outcomes."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from recsweep.core.errors import InputError
from recsweep.sweep.execution.checkpoints import save_checkpoint
from recsweep.sweep.execution.dispatch import Dispatcher
from recsweep.sweep.execution.resources import Capacity, Placement, Resources
from recsweep.sweep.jobs import Job, Outcome, RunKey, hash_json
from recsweep.sweep.search.schedule import Progress, Schedule

PROGRESS_INTERVAL = 0.25
NODE_POLL_INTERVAL = 2
IDLE_TIMEOUT = 60
"""Seconds that an idle process waits for another trial, on an autoscaling cluster."""
MAX_FAILED_STARTS = 10
MAX_LOST_NODES = 20
"""Per trial, since the trial itself may be crashing the nodes."""


class StalePlacementError(Exception):
    """Ends a Tune experiment that holds or awaits resources of a lost node. The next resumes."""


@dataclass
class RunningTrial:
    job: Job
    placement: Placement
    losses: int
    """How many nodes had been lost before it."""
    warm: bool
    """Whether it takes over the process of a trial that has ended."""
    trial: Trial | None = None
    started: float | None = None
    outcome: Outcome | InputError | None = None


class SweepSearcher(Searcher):
    """Tune asks for a suggestion at each of its steps, so the driver's work is all done there."""

    def __init__(
        self,
        schedule: Schedule,
        full_size: Sequence[Resources],
        on_progress: Callable[[Progress], None],
        store: Any,
        cache: Path,
    ) -> None:
        super().__init__()
        self._schedule, self._max_nodes = schedule, full_size
        self._on_progress, self._store, self._cache = on_progress, store, cache
        self.running: dict[str, RunningTrial] = {}
        self.idle: dict[Trial, tuple[float, Any]] = {}
        """Trials kept open for process reuse, with their idle start time and placement group."""
        self.released: list[Trial] = []
        self._dispatcher = Dispatcher(schedule)
        self._alive: set[str] = set()
        self._node_failures = Counter[RunKey]()
        self._losses, self._failed_starts, self._updated_at, self._draining = 0, 0, 0.0, False
        self._refresh_capacity()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, and a sweep resumes from its database instead

    def save(self, checkpoint_path: str) -> None:
        """Without this, Tune would warn that there is nothing to resume from."""

    def suggest(self, trial_id: str) -> Any:
        self._collect_outcomes()
        if self.released:  # Tune keeps one free process at a time, until its next step
            return None
        used = [run.placement for run in self.running.values()]
        if chosen := None if self._draining else self._dispatcher.pop_next_job(self.capacity, used):
            job, placement = chosen
            warm = [t for t in self.idle if t.config["bundles"] == placement.bundles][:1]
            self._release(warm or self.idle)
            self.running[trial_id] = RunningTrial(job, placement, self._losses, bool(warm))
            config = {"part": job.key.part, "seed": job.key.seed, "settings": job.raw_settings}
            return config | job.labels | {"job": job, "bundles": placement.bundles}
        waiting = [run for run in self.running.values() if not run.started]
        if self._draining and not self.idle and len(waiting) == len(self.running):
            while self.running:
                self._schedule.requeue(self.running.popitem()[1].job)
            self._draining = False
            raise StalePlacementError
        if self._schedule.finished or self._draining or not all(run.warm for run in waiting):
            self._release(self.idle)
        elif self._max_nodes:
            self._release_idle_nodes()
        return Searcher.FINISHED if self._schedule.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_collect_outcomes` polls each trial's status instead, as Tune omits some errors."""

    def _release(self, trials: Iterable[Trial]) -> None:
        self.released = list(trials)
        for trial in self.released:
            del self.idle[trial]

    def _release_idle_nodes(self) -> None:
        """An autoscaler ends only nodes that hold nothing, and in a sweep's tail most are idle."""
        now = time.monotonic()
        stale = [trial for trial, (since, _) in self.idle.items() if now - since > IDLE_TIMEOUT]
        for trial in stale:
            # Tune would keep one of them. Reusing that one counts as a failed start.
            ray.util.remove_placement_group(self.idle[trial][1])
        self._release(stale)

    def _collect_outcomes(self) -> None:
        if (now := time.monotonic()) - self._polled_at > NODE_POLL_INTERVAL:
            self._refresh_capacity()
        for trial_id, run in list(self.running.items()):
            if isinstance(run.outcome, InputError):
                raise run.outcome
            if run.outcome:
                self._schedule.finish(run.job, run.outcome, now - (run.started or now))
                self._failed_starts = 0
                if not run.outcome.retry:
                    save_checkpoint(self._cache, hash_json(run.job.key), None)
            elif run.trial and run.trial.is_finished():
                self._store.release.remote(trial_id)
                self._handle_crash(run, run.trial, now)
            else:
                continue
            del self.running[trial_id]
        if self._schedule.finished or now - self._updated_at > PROGRESS_INTERVAL:
            ages = [(now - t.started, str(t.trial)) for t in self.running.values() if t.started]
            self._on_progress(self._schedule.get_progress(self._cores, *max(ages, default=())))
            self._updated_at = now

    def _handle_crash(self, run: RunningTrial, trial: Trial, now: float) -> None:
        """A failed start or a lost node does not count towards the trial's attempts."""
        self._refresh_capacity()
        lost, limit = run.losses < self._losses, self._schedule.plan.config.time_limit
        self._node_failures[run.job.key] += lost
        if not run.started or (lost and self._node_failures[run.job.key] <= MAX_LOST_NODES):
            self._schedule.requeue(run.job)
            self._failed_starts += not lost
            if self._failed_starts > MAX_FAILED_STARTS + self.capacity.slots:
                raise InputError("Ray's workers keep failing to start; ray.log says why.")
            return
        error = "The trial's process died: it crashed, was killed or ran out of memory."
        if timed_out := bool(limit and now - run.started >= limit):
            error = f"The trial passed its time limit of {limit:g} seconds."
        elif isinstance(trial.get_pickled_error(), ray.exceptions.OutOfMemoryError):
            error = "The machine ran out of memory, and Ray ended the trial's process."
        outcome = Outcome(None, error=error, retry=True)
        self._schedule.finish(run.job, outcome, now - run.started, last=timed_out)

    def _refresh_capacity(self) -> None:
        """Update `capacity` for nodes that have joined or died."""
        alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        plan, live = self._schedule.plan, list(alive.values())
        self.capacity = Capacity.from_nodes(self._max_nodes or live, plan.cpus, plan.gpus)
        self._cores, self._polled_at = (
            max(1, Capacity.from_nodes(live, plan.cpus).slots),
            time.monotonic(),
        )
        if self._alive - alive.keys():
            self._losses += 1
            # A trial may wait for a kind of node that is gone, or have had rollout actors there.
            self._draining |= any(len(t.config["bundles"]) > 1 for t in self.idle) or any(
                t.job.request.runners
                or not (
                    t.started or t.placement == self._dispatcher.get_placement(t.job, self.capacity)
                )
                for t in self.running.values()
            )
        self._alive = set(alive)
