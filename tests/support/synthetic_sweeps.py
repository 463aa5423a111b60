"""Sweeps built by hand, so that their true scores are known."""

import zlib

import numpy as np

from recsweep.evaluation.registry import make_protocol
from recsweep.evaluation.run import Run
from recsweep.sweep.storage.record import DataRecord, Sweep, Trial

DATA = "toy (generated)"
LEAVE_ONE_OUT = make_protocol()
COLD_START = make_protocol(split="cold-start")


def make_run(values, protocol=LEAVE_ONE_OUT, extras=None, **fields):
    values = np.asarray(values, float)
    defaults = {"stages": {}, "curves": {}, "diagnostics": {}, "notes": [], "device": "cpu"}
    return Run(
        metrics=dict.fromkeys(protocol.user_metrics, float(values.mean())) | (extras or {}),
        per_user=dict.fromkeys(protocol.user_metrics, values),
        seconds={"fit": 2.0, "evaluate": 0.5},
        **defaults | fields,
    )


def make_trial(entry, seed, run, **fields):
    defaults = {"data": DATA, "model": entry, "baseline": False, "swept": {}}
    defaults |= {"settings": fields.get("swept", {}), "phase": "final", "part": "test"}
    defaults |= {"status": "ok" if run else "failed", "error": "" if run else "ValueError: boom"}
    return Trial(entry=entry, seed=seed, run=run, **defaults | fields)


def make_entry(
    name,
    test,
    validation=None,
    *,
    seeds=5,
    users=400,
    failed=(),
    protocol=LEAVE_ONE_OUT,
    run=None,
    users_vary=False,
    **fields,
):
    """Trials with means near `test` and `validation`: one figure, or one for each seed."""
    trials = []
    for part, means in (("validation", validation), ("test", test)):
        if means is None:
            continue
        for seed, mean in enumerate(np.broadcast_to(means, seeds)):
            noise_seed = seed if fields.get("seeded", True) or protocol.varies_with_seed else 0
            key = zlib.crc32(f"{name}{part}{fields.get('swept')}".encode())
            indices = np.arange(users)
            if users_vary:
                indices = np.sort(np.random.default_rng(seed).choice(5 * users, users, False))
            noise = np.random.default_rng([key, noise_seed]).uniform(-0.3, 0.3, users)
            values = mean * (1 + 0.5 * np.sin(indices) + noise)
            result = None if seed in failed else make_run(values, protocol, **run or {})
            phase = "final" if part == "test" else "search"
            trials.append(
                make_trial(name, seed, result, part=part, phase=phase, users=indices, **fields)
            )
    return trials


def make_baseline(name, test, validation=None, **fields):
    return make_entry(name, test, validation, baseline=True, seeded=False, **fields)


def make_search(name, count, seeds=5, **fields):
    """A search in which only `rate` matters, and is best at 0.01; then its winner's test runs."""
    rng = np.random.default_rng(0)
    candidates = []
    for _ in range(count):
        swept = {"rate": 10 ** rng.uniform(-4, 0), "size": int(rng.integers(4, 65))}
        swept["state"] = str(rng.choice(["plain", "clustered"]))
        candidates.append((0.3 - 0.04 * (np.log10(swept["rate"]) + 2) ** 2, swept))
    trials = []
    for mean, swept in candidates:
        racing = {"status": "stopped", "seeds": 3} if mean < 0.2 else {"seeds": seeds}
        trials += make_entry(name, None, mean, swept=swept, **racing)
    mean, swept = max(candidates, key=lambda pair: pair[0])
    return trials + make_entry(name, mean, swept=swept, seeds=seeds, **fields)


def make_sweep(*entries, **fields):
    trials = [trial for trials in entries for trial in trials]
    protocol = fields.get("protocol", LEAVE_ONE_OUT)
    names = dict.fromkeys(trial.data for trial in trials) or [DATA]
    defaults = {
        "name": "toy",
        "config": {"name": "toy"},
        "protocol": protocol,
        "objective": protocol.user_metrics[0],
        "seeds": 5,
        "data": [
            DataRecord(name, "0123abcd", 400, 90, 5000, ["Rows were shuffled."]) for name in names
        ],
        "versions": {"recsweep": "0.1.0"},
        "finished": True,
        "test_scorings": 1,
    }
    return Sweep(trials=trials, **defaults | fields)


def make_full_sweep(seeds=5, users=400):
    """A sweep that has something for every table and figure."""
    size = {"seeds": seeds, "users": users}
    reviser = {
        "curves": {
            "loss": [(n, 1 / (n + 1)) for n in range(9)],
            "kept share": [(0, 1.0), (5, 0.6)],
        },
        "diagnostics": {"kept_share": 0.6},
        "stages": {"pretraining": 1.2, "agent": 0.6},
        "notes": ["It reranks its base model's top 200."],
    }
    grid = {"size": 3, "moves": [[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0]]}
    grid |= {
        "policy": [[3, 3, 1], [0, 3, 1], [0, 2, 4]],
        "value": [[3, 4, 5], [2, 5, 6], [1, 0, 7]],
    }
    unstable = [0.02] + [0.24] * (seeds - 1)
    return make_sweep(
        make_baseline("popularity", 0.1, 0.1, **size),
        make_baseline("ease", 0.25, 0.25, **size),
        make_search("chrl", 16, run=reviser, **size),
        make_entry("no clusters", unstable, unstable, base="chrl", failed=[2], run=reviser, **size),
        *(
            make_entry(
                "gridworld",
                mean,
                mean,
                swept={"grid_size": n},
                run={"diagnostics": {"grid": grid}},
                **size,
            )
            for n, mean in ((3, 0.2), (5, 0.2501))
        ),
        seeds=seeds,
    )
