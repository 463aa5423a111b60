"""What a trial costs the head: CPU time of the sweep's driver and of Ray's control store.

Trials of a model that does nothing run on a local Ray with that many logical cores.
"""

import tempfile
import time
from pathlib import Path

import measure
import numpy as np
import psutil

from recsweep.tuning import plan_sweep, run_trials

TRIAL_SECONDS = (1, 10, 60)
MAX_DRIVER_LOAD = 0.5
"""Of one core, for the driver, which is one thread: beyond it, workers would queue for it."""


def get_cpu_seconds():
    [store] = (p for p in psutil.Process().children(recursive=True) if p.name() == "gcs_server")
    return time.process_time(), sum(store.cpu_times()[:2])


def measure_overhead(workers, trials):
    grid = {"number": list(range(trials // 10))}
    config = {"protocol": {"ranking": "sampled"}, "models": {"sweeps:Instant": {"grid": grid}}}
    stats = []

    def record_progress(progress):
        # By then every worker has started.
        if progress.done >= trials // 3:
            stats.append((progress.done, *get_cpu_seconds()))

    with tempfile.TemporaryDirectory() as directory:
        run_trials(plan_sweep(config, cpus=workers), Path(directory), record_progress)
    done, driver, store = (last - first for first, last in zip(stats[0], stats[-1], strict=True))
    return {"workers": workers, "driver ms": 1000 * driver / done, "store ms": 1000 * store / done}


def project_workers(low, high):
    """Tune iterates over all running trials at each step, so a trial's cost grows with workers."""
    slope = max(0, (high["driver ms"] - low["driver ms"]) / (high["workers"] - low["workers"]))
    workers = np.arange(1, 100_000)
    busy_ms = workers * (high["driver ms"] + slope * (workers - high["workers"]))
    return [
        {
            "seconds a trial": seconds,
            "workers": int((busy_ms <= MAX_DRIVER_LOAD * 1000 * seconds).sum()),
        }
        for seconds in TRIAL_SECONDS
    ]


def main():
    parser = measure.make_parser(__doc__)
    parser.add_argument("--workers", type=int, nargs=2, default=[2, 16], metavar=("FEW", "MANY"))
    parser.add_argument("--trials", type=int, default=900)
    options = parser.parse_args()
    rows = [measure_overhead(workers, options.trials) for workers in options.workers]
    measure.print_table(rows, "Measured: the head's CPU time for each trial")
    measure.print_table(project_workers(*rows), "Projected: workers that one head can schedule")


if __name__ == "__main__":
    main()
