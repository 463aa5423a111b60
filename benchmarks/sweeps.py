"""Sweeps and their reports: the default one, more trials, more data, and beside plain Tune."""

import json
import os
import sys
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

from measure import HERE, run, run_recsweep
from processes import track_child_cpu
from steps import measure_cost, record

import recsweep
from recsweep import Settings
from recsweep.algos.baselines.popularity import Popularity

GRID = {"categories": [8, 16, 32, 64], "agent_learning_rate": [0.01, 0.05]}
# What sharing saves depends on pretraining's part of a trial, which the row's note gives.
SETTINGS = {"epochs": 25, "agent_epochs": 5, "joint_epochs": 1}
SEEDS = 5
PROTOCOL = {"ranking": "sampled"}
METRIC = "ndcg@10"
TUNE = ("-m", "platform.tune", "--local")


class Numbered(Settings):
    number: int = 0


class Instant(Popularity):
    Config = Numbered
    seeded = True
    baseline = False


def time_default():
    with tempfile.TemporaryDirectory() as temp_dir:
        directory = Path(temp_dir, "sweep")
        record("python -m platform.tune", _run_python(*TUNE, "--out", directory))
        record("recsweep report", run_recsweep("report", directory))


def time_first():
    """The default sweep with one seed: first with no compiled kernels on disk, then with them."""
    with tempfile.TemporaryDirectory() as temp_dir:
        os.environ["NUMBA_CACHE_DIR"] = temp_dir
        for step in ("first after an install", "second"):
            record(step, _run_python(*TUNE, "--seeds", 1, "--out", Path(temp_dir, step)))


def _run_python(*arguments, cwd=None):
    with track_child_cpu() as cpu:
        cost = run(sys.executable, *arguments, cwd=cwd)
    return replace(cost, cpu=sum(cpu.values()))


def time_trials(trials):
    """Time trivial trials, so that the time is the sweep's overhead."""
    grid = {"number": list(range(trials // 10))}
    _time_in_python({"seeds": 10, "models": {"sweeps:Instant": {"grid": grid}}}, "demo")


def time_data(directory):
    models = {"popularity": None, "sweeps:Instant": {"grid": {"number": [0, 1]}}}
    _time_in_python({"seeds": 3, "models": models}, Path(directory, "log.csv"))


def _time_in_python(config, data):
    with tempfile.TemporaryDirectory() as temp_dir:
        directory = Path(temp_dir, "sweep")
        with track_child_cpu() as cpu, measure_cost() as cost:
            recsweep.tune(config | {"protocol": PROTOCOL}, data, out=directory, local=True)
        record("tune", replace(cost, cpu=cost.cpu + sum(cpu.values())))
        with measure_cost() as cost:
            recsweep.report(directory)
        record("report", cost)


def time_grid(side):
    """`ours` or `plain`, as a process of its own. Equal scores mean equal numbers in all trials."""
    cost = _run_python("-c", f"import sweeps; sweeps.{side}()", cwd=HERE)
    out = json.loads(cost.output.splitlines()[-1])
    checksum = f"{zlib.crc32(json.dumps(out['scores']).encode()):08x}"
    note = {"note": f"NAIS is {out['share']:.0%} of a plain trial"} if "share" in out else {}
    record(f"{len(out['scores'])} trials", cost, score=checksum, **note)


def ours():
    from recsweep.sweep.storage.directory import open_sweep
    from recsweep.tuning import plan_sweep, run_trials

    entry = {"settings": SETTINGS, "grid": GRID}
    plan = plan_sweep({"seeds": SEEDS, "protocol": PROTOCOL, "models": {"chrl": entry}})
    with tempfile.TemporaryDirectory() as directory:
        run_trials(plan, Path(directory), lambda progress: None)
        trials = open_sweep(directory).trials
    scores = sorted([*t.swept.values(), t.seed, t.run.metrics[METRIC]] for t in trials)
    print(json.dumps({"scores": scores}))


def run_plain_trial(config):
    from recsweep import FitContext, load_data
    from recsweep.algos.registry import build_model
    from recsweep.evaluation.registry import make_fold, make_protocol
    from recsweep.evaluation.run import run_once

    protocol = make_protocol(**PROTOCOL)
    fold = make_fold(load_data("demo"), protocol, "test")
    model = build_model("chrl", SETTINGS | {key: config[key] for key in GRID})
    run = run_once(model, fold, protocol, FitContext(seed=config["seed"]))
    return {"score": run.metrics[METRIC], "share": run.stages["base"] / sum(run.seconds.values())}


def plain():
    """Run plain Tune, with reused actors and the same local Ray, but no shared stages."""
    from ray import tune

    from recsweep.runtime.local import local_ray

    space = {key: tune.grid_search(values) for key, values in GRID.items()}
    with local_ray(), tempfile.TemporaryDirectory() as directory:
        results = tune.Tuner(
            run_plain_trial,
            param_space=space | {"seed": tune.grid_search([*range(SEEDS)])},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=directory, verbose=0),
        ).fit()
        rows = [[*map(r.config.get, [*GRID, "seed"]), r.metrics["score"]] for r in results]
        shares = sorted(result.metrics["share"] for result in results)
    print(json.dumps({"scores": sorted(rows), "share": shares[len(shares) // 2]}))
