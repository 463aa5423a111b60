"""Run RecBole on one of our leave-one-out folds, in the peers' environment (build.sh)."""

import json
import tempfile
from pathlib import Path

import pandas as pd
from measure import run_peer

HERE = Path(__file__).resolve().parent


def time_recbole(fold, model, config, *, train_batches=None, rank_batches=None, threads=1):
    """Seconds for RecBole to `build` the model, train one `epoch` and `rank` every item.

    `config` has RecBole's own keys. Where a batch limit truncates a stage, its time is
    scaled up and `estimated` is true; a limit of 0 skips the stage. `ndcg@10` is present unless
    a stage was truncated. Reading the data and making the loaders is not timed.
    """
    with tempfile.TemporaryDirectory() as temp_dir:
        directory = Path(temp_dir) / "fold"
        directory.mkdir()
        train = _make_pairs(fold.train)
        # RecBole wants a validation file; a training row there changes nothing.
        for part, pairs in {
            "train": train,
            "valid": train[:1],
            "test": _make_pairs(fold.targets),
        }.items():
            pairs.to_csv(directory / f"fold.{part}.inter", sep="\t", index=False)
        job = {
            "model": model,
            "config": config | {"data_path": temp_dir},
            "train_batches": train_batches,
            "rank_batches": rank_batches,
        }
        return _parse_result(run_peer(HERE / "run_recbole.py", json.dumps(job), threads=threads))


def _make_pairs(histories):
    return pd.DataFrame({"user_id:token": histories.rows, "item_id:token": histories.items})


def _parse_result(cost):
    return json.loads(cost.output.splitlines()[-1]) | {"peak_mb": cost.peak_mb}
