"""Make the archives in this directory. It runs on the released code only: see ../README.md."""

import contextlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import recsweep
from recsweep.algos.registry import POLICIES
from recsweep.runtime.local import local_ray

HERE = Path(__file__).resolve().parent
SMALL = {"epochs": 4, "embedding_size": 8}
NAIS = SMALL | {"learning_rate": 0.1, "batch_size": 64}
CHRL = NAIS | {"agent_epochs": 2, "joint_epochs": 1}
SEQUENTIAL = SMALL | {"patience": None}
GRID = {"grid_size": 4, "candidates": 200, "epochs": 3}
STOCK = {"epochs": 2, "patience": None, "candidates": 6, "fcnet_hiddens": [8], "pool": 48}
HIERARCHICAL = {"epochs": 2, "updates_per_epoch": 2, "episodes": 32, "pool": 48}

MODELS = {
    "popularity": {},
    "global-average": {},
    "item-knn": {"recency_decay": 0.9},
    "user-knn": {},
    "ease": {"regularization": 20},
    "fism": SMALL,
    "nais": NAIS,
    "lightgcn": SMALL,
    "sasrec": SEQUENTIAL,
    "gru4rec": SEQUENTIAL,
    "blend": {"embedding_size": 8},
    "hrl": CHRL,
    "chrl": CHRL | {"categories": 6},
    "chrl-plus": {"agent_epochs": 2, "fallback": False, "base_settings": {"embedding_size": 8}},
    "hybrid": {},
    "gridworld": GRID,
    "gridworld-plus": GRID | {"simulated_users": 100, "embedding_size": 8},
    "bandit": {"pool": 48},
    "random": {},
    "diverse": {"pool": 48},
    "told": {"pool": 48},
    "gridworld-online": GRID,
    **dict.fromkeys(["ppo", "dqn", "sac", "appo", "impala"], STOCK),
    "hierarchical": HIERARCHICAL | {"embedding_size": 8},
}
USED = ("item-knn", "user-knn", "hybrid", "gridworld-plus", "hierarchical")
"""These are also saved after feedback and an erasure."""

SWEEPS = {
    "search": {
        "items": "bundled",
        "models": {
            "item-knn": {"search": {"neighbours": {"low": 5, "high": 100, "log": True}}},
            "gru4rec": {"settings": {"epochs": 2, "embedding_size": 8}},
            "chrl": {"settings": CHRL | {"epochs": 1}, "search": {"categories": [4, 8]}},
            "hybrid": None,
        },
    },
    "cold-start": {
        "protocol": {"split": "cold-start"},
        "models": {"popularity": None, "user-knn": {"search": {"neighbours": [20, 50]}}},
    },
    "interactive": {
        "protocol": {"split": "interactive", "turns": 8, "quit": "boredom"},
        "models": {
            "told": None,
            "diverse": {"search": {"penalty": [0.5, 1]}},
            "dqn": {"settings": STOCK},
            "hierarchical": {"settings": HIERARCHICAL},
        },
    },
    "unfinished": {
        "protocol": {"split": "time"},
        "models": {"popularity": None, "ease": {"search": {"regularization": [10, 100, 300]}}},
    },
}


def make_catalogue():
    numbers = np.arange(1, 96)  # the last five were never borrowed
    return pd.DataFrame(
        {
            "item": [f"B{number}" for number in numbers],
            "title": [
                f"Title {chr(97 + number % 26)}{chr(97 + number // 26)}" for number in numbers
            ],
            "author": [f"Author {chr(65 + number % 12)}" for number in numbers],
            "subjects": np.array(["Sea", "Cookery", "History", "Poetry"])[numbers % 4],
            "Total loans": numbers % 7,
            # The release stored this column, although it names readers.
            "Last borrowed by": [f"Surname{chr(97 + number % 20)}, Ann" for number in numbers],
        }
    )


def write_archive(directory, kind):
    def strip_owner(entry):
        entry.uid = entry.gid = entry.mtime = 0
        entry.uname = entry.gname = ""
        return entry

    (HERE / kind).mkdir(exist_ok=True)
    with tarfile.open(HERE / kind / f"{directory.name}.tar.xz", "w:xz") as archive:
        for path in sorted(directory.iterdir()):
            archive.add(path, path.name, filter=strip_owner)


def write_model_archive(directory):
    saved = recsweep.load_model(directory / "model")
    options = {"k": 5, "explain": True, "columns": ["title"]}
    lists = {
        "all": saved.recommend_all(**options),
        "history": saved.recommend(history=["B3", "B7", "B11"], **options),
    }
    expected = {name: json.loads(table.to_json(orient="records")) for name, table in lists.items()}
    expected["histories"] = {user: saved.history(user) for user in saved.users}
    (directory / "expected.json").write_text(json.dumps(expected))
    write_archive(directory, "models")


def make_model(name, root):
    log = pd.read_csv(HERE.parent / "loans.csv")
    if name == "global-average":
        log["rating"] = np.arange(len(log)) % 5 + 1
    options = {"turns": 8, "quit": "boredom"} if name in POLICIES else {}
    options |= {"settings": MODELS[name], "items": make_catalogue(), "threads": 1}
    recsweep.fit(name, log, out=root / name / "model", **options)
    write_model_archive(root / name)
    if name in USED:
        used = shutil.copytree(root / name, root / f"{name}-used")
        saved = recsweep.load_model(used / "model")
        saved.feedback("P2", ["B5", "B6"], disliked=["B8"])
        saved.feedback("first-newcomer", ["B1", "B2", "B3"])
        saved.erase("P1")  # This folds the feedback so far into the files.
        saved.feedback("second-newcomer", ["B4", "B9"])
        write_model_archive(used)


def make_sweep(name, root):
    def interrupt(progress):
        if name == "unfinished" and progress.done >= 5:
            raise KeyboardInterrupt

    directory = root / f"sweep-{name}" / name
    config = {"data": "demo", "seeds": 2, "trials": 2, **SWEEPS[name]}
    with contextlib.suppress(KeyboardInterrupt):
        recsweep.tune(config, out=directory / "sweep", cpus=1, on_progress=interrupt)
    (directory / "config.json").write_text(json.dumps(config))
    # What `report` makes again, the cache, and a log that names this computer's paths.
    for derived in ("figures", "tables", "cache"):
        shutil.rmtree(directory / "sweep" / derived, ignore_errors=True)
    for derived in ("report.html", "ray.log"):
        (directory / "sweep" / derived).unlink(missing_ok=True)
    write_archive(directory, "sweeps")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, local_ray(cpus=1):
        for name in MODELS:
            make_model(name, Path(root))
        for name in SWEEPS:
            make_sweep(name, Path(root))
