"""What a careful user writes by hand to read a log: FILE DATE_FORMAT. It checks nothing."""

import sys

import pandas as pd


def count_pairs(path, date_format):
    ids = {"dtype": {"user": str, "item": str}, "keep_default_na": False}
    if path.endswith("parquet"):
        log = pd.read_parquet(path)
    elif path.endswith("xlsx"):
        log = pd.read_excel(path, engine="calamine", **ids)
    else:
        log = pd.read_csv(path, **ids)
    if date_format:
        log["time"] = pd.to_datetime(log["time"], format=date_format)
    log["user"], log["item"] = (pd.factorize(log[name], sort=True)[0] for name in ("user", "item"))
    return len(log.sort_values(["user", "time"]).drop_duplicates(["user", "item"]))


if __name__ == "__main__":
    print(count_pairs(*sys.argv[1:]))
