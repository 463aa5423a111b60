"""Kill a sweep's driver and workers at random times, and compare with an uninterrupted run."""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import measure
import pandas as pd
import psutil

from recsweep import InputError
from recsweep.sweep.storage.directory import open_sweep

CONFIG = """
racing: true
models:
  chrl:
    settings: {epochs: 2, agent_epochs: 2, joint_epochs: 1}
    grid: {categories: [8, 16], agent_learning_rate: [0.01, 0.05]}
  nais:
    settings: {epochs: 1}
    search: {learning_rate: {low: 0.001, high: 0.1, log: true}}
protocol: {ranking: sampled}
"""
WORKERS = ("ray::Implicit", "ray::Stage")


def start_driver(directory):
    command = [sys.executable, "-m", "platform.tune", "kills.yaml", "--out", directory.name]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return psutil.Popen(command, cwd=directory.parent, **quiet)


def read_trials(directory):
    """Each finished trial's times, which no second run of it would repeat."""
    with suppress(InputError):
        trials = open_sweep(directory).trials
        return {(t.entry, str(t.swept), t.seed): t.run and t.run.seconds for t in trials}
    return {}


def wait_for_trials(driver, directory, trials, rng):
    while driver.poll() is None and len(read_trials(directory)) < trials:
        time.sleep(0.2)
    time.sleep(rng.random() * 0.3)


def kill_worker(driver, rng):
    with suppress(psutil.Error, IndexError):
        children = driver.children(recursive=True)
        rng.choice([child for child in children if child.name().startswith(WORKERS)]).kill()
        return True
    return False


def main():
    parser = measure.make_parser(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as temp_dir:
        baseline, resumed = Path(temp_dir, "calm"), Path(temp_dir, "rough")
        Path(temp_dir, "kills.yaml").write_text(CONFIG)
        driver, start_time = start_driver(baseline), time.monotonic()
        wait_for_trials(driver, baseline, 1, rng)
        start_up = time.monotonic() - start_time
        assert driver.wait() == 0, "the baseline sweep failed"

        total, states, drivers, workers = len(read_trials(baseline)), [], 0, 0
        for kill in range(kills):
            driver = start_driver(resumed)
            if kill % 4 == 0:
                time.sleep(rng.random() * start_up)
            else:
                if kill % 4 == 1:
                    wait_for_trials(driver, resumed, min(total, len(read_trials(resumed)) + 1), rng)
                    workers += kill_worker(driver, rng)
                # The last kill falls while the results and the report are written.
                wait_for_trials(driver, resumed, round(total * (kill + 1) / kills), rng)
            drivers += driver.poll() is None
            with suppress(psutil.NoSuchProcess):
                driver.kill()
            driver.wait()
            states.append(read_trials(resumed))
        assert start_driver(resumed).wait() == 0, "the resumed sweep failed"

        final = read_trials(resumed)
        actual, expected = (pd.read_parquet(out / "results.parquet") for out in (resumed, baseline))
        row = {
            "trials": total,
            "drivers killed": drivers,
            "workers killed": workers,
            "same results": actual.equals(expected),
            "doubled rows": int(actual.duplicated(["entry", "config", "seed", "metric"]).sum()),
            "lost or run again": len({k for old in states for k in old if final.get(k) != old[k]}),
        }
    measure.print_table([row], "A grid and a search, killed and resumed")
    print("\nTrials saved at each kill:", *map(len, states))
    sys.exit(not row["same results"] or row["doubled rows"] or row["lost or run again"])


if __name__ == "__main__":
    main()
