"""The same sweeps with this checkout and with another: wall time, CPU time and test scores.

The two sides alternate, after one small run of each that fills Numba's cache.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import measure
import pandas as pd
from processes import track_child_cpu

NAIS = {"epochs": 10, "learning_rate": 0.05}
# The default sweep of the first release. Each side's own default differs, so both are given this.
DEFAULT = {
    "trials": 4,
    "models": {
        "popularity": None,
        "ease": {"search": {"regularization": [30, 100, 300, 1000]}},
        "nais": {"settings": NAIS},
        "chrl": {
            "settings": NAIS | {"agent_epochs": 10, "joint_epochs": 2},
            "search": {
                "categories": [25, 50, 100, 200],
                "agent_learning_rate": {"low": 0.005, "high": 0.2, "log": True},
            },
        },
        "chrl-plus": None,
        "gridworld": {
            "trials": 2,
            "search": {
                "learning_rate": {"low": 0.05, "high": 0.8, "log": True},
                "epsilon": {"low": 0.05, "high": 0.3},
            },
        },
        "gridworld-plus": None,
    },
}
# The CHRL row of the paper's Table 4.
PAPER = {
    "protocol": {"ranking": "sampled"},
    "objective": "hr@10",
    "models": {"chrl": {"settings": {"targets": "last"}}},
}
SWEEPS = {"default": (DEFAULT, "demo", 10), "chrl": (PAPER, "goodbooks", 2)}


def sweep(python, config, data, seeds):
    with tempfile.TemporaryDirectory() as temp_dir, track_child_cpu() as cpu:
        Path(temp_dir, "sweep.yaml").write_text(json.dumps(config))
        options = ("--local", "--data", data, "--seeds", seeds, "--out", "out")
        cost = measure.run(python, "-m", "platform.tune", "sweep.yaml", *options, cwd=temp_dir)
        results = pd.read_parquet(Path(temp_dir, "out", "results.parquet"))
    scores = results[results.metric == config.get("objective", "ndcg@10")]
    return cost.wall, sum(cpu.values()), scores


def compare(name, sides, data, seeds, repeats):
    config, runs = SWEEPS[name][0], {side: [] for side in sides}
    for _ in range(repeats):
        for side, python in sides.items():
            runs[side].append(sweep(python, config, data, seeds))
    rows, by_entry = [], {}
    for side, measurements in runs.items():
        wall_times, cpus, (scores, *_) = zip(*measurements, strict=True)
        times = {"wall s": statistics.median(wall_times), "CPU s": statistics.median(cpus)}
        rows.append({"side": side, "scored seeds": len(scores)} | times)
        for entry, values in scores[scores.split == "test"].groupby("entry", sort=False).value:
            by_entry.setdefault(entry, {"entry": entry})[side] = (
                f"{values.mean():.4f} ± {values.std():.4f}"
            )
    rows.append({"side": "ratio"} | {key: rows[0][key] / rows[1][key] for key in times})
    measure.print_table(rows, f"{name}: the median of {repeats}")
    measure.print_table(list(by_entry.values()), "Test scores: the mean and deviation over seeds")


def main():
    parser = measure.make_parser(__doc__)
    parser.add_argument("python", type=Path, help="the other checkout's interpreter")
    parser.add_argument("--only", choices=list(SWEEPS))
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-warm-up", action="store_true")
    options = parser.parse_args()
    sides = {"this": sys.executable, "other": options.python.absolute()}
    for name in [options.only] if options.only else SWEEPS:
        config, data, seeds = SWEEPS[name]
        for python in () if options.no_warm_up else sides.values():
            sweep(python, config, "demo", 1)
        source = measure.find_data(options.data and options.data.absolute(), data)
        compare(name, sides, source, options.seeds or seeds, options.repeats)


if __name__ == "__main__":
    main()
