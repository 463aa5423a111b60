"""Our metrics beside RecTools', on the same lists: EASE's on ML-100K, under three splits."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import DATA_FILES, HERE, make_parser, run_peer

import recsweep
from recsweep.evaluation.ranking.metric_names import LIST_METRICS, RANKING_METRICS
from recsweep.evaluation.registry import make_fold, make_protocol

K = 10
NAMES = [f"{kind}@{K}" for kind in (*RANKING_METRICS, *LIST_METRICS) if kind != "gini"]


def compare_metrics(log, split, directory):
    result = recsweep.evaluate(
        "ease", log, split=split, metrics=NAMES, export_lists=directory / "lists.csv", list_length=K
    )
    lists = pd.read_csv(directory / "lists.csv").rename(
        columns={"user": "user_id", "item": "item_id"}
    )
    lists[["user_id", "item_id", "rank"]].to_csv(directory / "lists.csv", index=False)
    fold = make_fold(log, make_protocol(split=split), "test")
    users = {"train": fold.train.rows, "test": log.user_ids[fold.users[fold.targets.rows]]}
    for name, part in (("train", fold.train), ("test", fold.targets)):
        pairs = {"user_id": users[name], "item_id": log.item_ids[fold.items[part.items]]}
        pd.DataFrame(pairs).to_csv(directory / f"{name}.csv", index=False)
    output = run_peer(HERE / "peers" / "rectools_metrics.py", str(directory), str(K)).output
    peer = pd.Series(json.loads(output.splitlines()[-1]))
    table = pd.DataFrame({"ours": result.set_index("metric").value[NAMES], "RecTools": peer})
    return table.assign(gap=(table.ours - table.RecTools).abs())


def main():
    directory = make_parser(__doc__).parse_args().data
    log = recsweep.load_data(directory / DATA_FILES["ml-100k"] if directory else "ml-100k")
    with tempfile.TemporaryDirectory() as temp_dir:
        splits = ("leave-one-out", "time", "cold-start")
        table = pd.concat({split: compare_metrics(log, split, Path(temp_dir)) for split in splits})
    print(table.to_string(float_format="{:.6f}".format))
    sys.exit(not (table.gap < 5e-5).all())


if __name__ == "__main__":
    main()
