"""A sweep's job queue, its handling of outcomes, and its progress."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recsweep.sweep.jobs import Job, Outcome, RunKey
from recsweep.sweep.plan import Plan
from recsweep.sweep.search.studies import Score, Study
from recsweep.sweep.storage.database import Database

MAX_ATTEMPTS = 3


class Progress(NamedTuple):
    done: int
    total: int
    failed: int
    seconds_left: float | None
    longest_seconds: float = 0.0
    longest: str = ""
    """The name of the trial that has been running for longest."""
    note: str = ""
    """On a cluster, why workers are missing."""


@dataclass(eq=False)
class _StudyState:
    study: Study
    steps: Iterator[list[Job]]
    seen: set[RunKey] = field(default_factory=set)
    missing: set[RunKey] = field(default_factory=set)
    seconds: float = 0.0
    timed: int = 0


class Schedule:
    def __init__(self, plan: Plan, database: Database) -> None:
        self.plan, self.database = plan, database
        self._scores: dict[RunKey, Score] = {}
        self._failed: set[RunKey] = set()
        self.devices: dict[tuple[str, ...], str] = {}
        """The device of each configuration, so that all of its seeds use the same one."""
        self.queued = 0
        """How many jobs have been queued in all."""
        for key, outcome in database.iter_outcomes(arrays=False):
            if not outcome.retry:  # possibly transient failures are retried
                self._record_outcome(key, outcome)
        # Searches go first: they wait for whole waves, and the rest fills those gaps.
        self._priority, self._normal = deque[Job](), deque[Job]()
        self._waiting: dict[RunKey, list[_StudyState]] = {}
        self._attempts = Counter[RunKey]()
        searched = database.load_configurations()
        self._states = []
        for study in plan.studies:
            saved = [c for c in searched if (c.digest, c.version) == (study.digest, study.version)]
            if study.entry.search and saved:
                study.configurations = saved
            self._states.append(_StudyState(study, study.iter_batches(self._scores, database.save)))
            self._advance(self._states[-1])
        # With one trial of each model in front, workers compile different models' kernels after
        # an install, and not all the same ones. A model that fails also shows at once.
        first_jobs = {job.key.model: job for job in reversed([*self._priority, *self._normal])}
        self._priority.extendleft(
            reversed(self.remove_jobs(lambda job: job is first_jobs[job.key.model]))
        )

    @property
    def finished(self) -> bool:
        return not self._waiting

    @property
    def queue(self) -> deque[Job]:
        """The jobs that are next. Callers pop from the left."""
        return self._priority or self._normal

    def requeue(self, job: Job) -> None:
        self._priority.appendleft(job)

    def remove_jobs(self, predicate: Callable[[Job], bool]) -> list[Job]:
        """Remove and return the queued jobs that satisfy `predicate`."""
        removed: list[Job] = []
        for queue in (self._priority, self._normal):
            for job in [queue.popleft() for _ in range(len(queue))]:
                (removed if predicate(job) else queue).append(job)
        return removed

    def finish(self, job: Job, outcome: Outcome, seconds: float, *, last: bool = False) -> None:
        self._attempts[job.key] += 1
        if outcome.retry and self._attempts[job.key] < MAX_ATTEMPTS and not last:
            self.requeue(job)
            return
        self.database.add(job.key, outcome, self.plan.config.seeds)
        self._record_outcome(job.key, outcome)
        for state in self._waiting.pop(job.key):
            state.missing.remove(job.key)
            state.seconds, state.timed = state.seconds + seconds, state.timed + 1
            if not state.missing:
                self._advance(state)

    def get_progress(self, slots: int, *longest: Any) -> Progress:
        timed = sum(state.timed for state in self._states)
        mean_seconds = sum(state.seconds for state in self._states) / max(1, timed)
        done, total, seconds = 0, 0, 0.0
        for state in self._states:
            ended, expected = len(state.seen) - len(state.missing), state.study.estimate_run_count()
            done, total = done + ended, total + expected
            seconds += (expected - ended) * (
                state.seconds / state.timed if state.timed else mean_seconds
            )
        failed = sum(len(self._failed & state.seen) for state in self._states)
        return Progress(done, total, failed, seconds / slots if timed else None, *longest)

    def _record_outcome(self, key: RunKey, outcome: Outcome) -> None:
        if outcome.record is None:
            self._scores[key] = Score()
            self._failed.add(key)
        else:
            run, objective = json.loads(outcome.record), self.plan.config.objective
            by_epoch = [score for _, score in run["curves"].get(f"validation {objective}", ())]
            pruned = "pruned_epoch" in run["diagnostics"]
            self._scores[key] = Score(run["metrics"][objective], by_epoch, pruned)
            self.devices.setdefault(key.configuration, run["device"])

    def _advance(self, state: _StudyState) -> None:
        for jobs in state.steps:
            for job in jobs:
                state.seen.add(job.key)
                if job.key in self._scores:
                    continue
                if job.key not in self._waiting:
                    (self._priority if job.searched else self._normal).append(job)
                    self.queued += 1
                self._waiting.setdefault(job.key, []).append(state)
                state.missing.add(job.key)
            if state.missing:
                return
