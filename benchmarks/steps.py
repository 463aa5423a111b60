"""How a job times and reports its steps. It imports only `measure`, so peers use it too."""

import json
import resource
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from measure import RSS_PER_MB, measure_time

ROW_PREFIX = "row: "
"""Starts a line of a job's output that holds one row, as JSON."""
OUR_NAME = "recsweep"
REPEAT_SECONDS, COMMAND_SECONDS, MAX_REPEATS = 0.1, 2.0, 33
RANKING_SECONDS = 1.0


def record(step, cost=None, **fields):
    """Print a row. `fields` may override its labels, or add a `sample`, `score` or `note`."""
    costs = {key: value for key, value in asdict(cost).items() if key != "output"} if cost else {}
    print(f"\n{ROW_PREFIX}{json.dumps({'step': step, **costs, **fields})}", flush=True)


@contextmanager
def measure_cost():
    """As `measure_time`, with the peak memory of this process during the block."""
    with suppress(OSError):  # Other systems than Linux give the peak since the process began.
        Path("/proc/self/clear_refs").write_text("5")
    with measure_time() as cost:
        yield cost
    cost.peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_PER_MB


def time_median(work):
    """The cost of `work()`, and its last result. Quick work is repeated, and the median taken."""
    result = None

    def run_once():
        nonlocal result
        result = None  # so that two results are never in memory
        with measure_cost() as cost:
            result = work()
        return cost

    return _measure_median(run_once, REPEAT_SECONDS), result


def time_command(run):
    """Return the median of a command's costs, which `run()` returns."""
    return _measure_median(run, COMMAND_SECONDS)


def _measure_median(measure, seconds):
    costs, end = [], time.perf_counter() + seconds
    while len(costs) < MAX_REPEATS and (not costs or time.perf_counter() < end):
        costs.append(measure())
    return sorted(costs, key=lambda cost: cost.wall)[(len(costs) - 1) // 2]


def time_batches(work, user_count, batch_size):
    """The cost of `work(rows)` for all users, the batches' results, and any `sample` size.

    No batch starts after `RANKING_SECONDS`; the cost is then scaled up from the users done.
    """

    def run_batches():
        results, end = [], time.perf_counter() + RANKING_SECONDS
        for start in range(0, user_count, batch_size):
            results.append(work(slice(start, min(start + batch_size, user_count))))
            if time.perf_counter() > end:
                break
        return results

    cost, results = time_median(run_batches)
    done = min(user_count, len(results) * batch_size)
    return cost.scale(user_count / done), results, {"sample": done} if done < user_count else {}
