import json
import random

import pytest

from recsweep import load_data
from recsweep.sweep.jobs import Outcome
from recsweep.sweep.search.schedule import Schedule
from recsweep.sweep.storage.directory import open_sweep
from recsweep.sweep.storage.lock import lock_directory
from recsweep.tuning import plan_sweep


@pytest.fixture(scope="session")
def demo():
    return load_data("demo")


@pytest.fixture
def drive(demo):
    """Run a sweep's schedule in this process, with `score(settings, part, seed)` for its trials.

    `at_once` trials are in flight, and end in a random order. Returns the sweep and what ran.
    """

    def run(config, directory, score, at_once=1, kill_after=None, data=demo, **settings):
        plan, ran, flying = plan_sweep(config, data, settings=settings), [], []
        order = random.Random(at_once)
        try:
            with lock_directory(directory, plan) as database:
                schedule = Schedule(plan, database)
                while not schedule.finished:
                    while len(flying) < at_once and schedule.queue:
                        flying.append(schedule.queue.popleft())
                    if len(ran) == kill_after:
                        raise KeyboardInterrupt
                    job = flying.pop(order.randrange(len(flying)))
                    ran.append(job.key)
                    value = score(json.loads(job.key.settings), job.key.part, job.key.seed)
                    schedule.finish(job, _make_outcome(value, plan.config.protocol.metrics), 1.0)
                progress = schedule.get_progress(1)
                assert progress.done == progress.total
        except KeyboardInterrupt:
            pass
        return open_sweep(directory), ran

    return run


def _make_outcome(value, metrics):
    if value is None:
        return Outcome(None, error="crashed", retry=True)
    record = {"metrics": dict.fromkeys(metrics, value), "notes": [], "device": "cpu"}
    empty = {name: {} for name in ("seconds", "stages", "curves", "diagnostics")}
    return Outcome(json.dumps(record | empty))
