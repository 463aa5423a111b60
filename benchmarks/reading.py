"""Reading a log, by the command and from Python, beside the same work done in pandas."""

import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from measure import HERE, run, run_recsweep
from steps import record, time_command, time_median

from recsweep import load_data

SCRIPT = HERE / "peers" / "pandas_script.py"
DATE_FORMATS = {"iso-dates.csv": "ISO8601", "day-first.csv": "%d/%m/%Y %H:%M"}
"""The script is told these; recsweep has to find them."""


def write_log(path, rows):
    """Twenty loans a user and fifty an item, with a long tail, in no order."""
    path.parent.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    users = pa.array(rng.integers(rows // 20, size=rows))
    items = pa.array((rng.random(rows) ** 2 * (rows // 50)).astype(np.int64))
    seconds = rng.integers(1_600_000_000, 1_700_000_000, rows)
    times = pa.array(seconds)
    if path.name != "numbers.csv":
        users = pc.binary_join_element_wise("P", users.cast(pa.string()), "")
        items = pc.add(items, 9_780_000_000_000).cast(pa.string())
        times = times.cast(pa.timestamp("s"))
    if path.name == "day-first.csv":
        days, minutes = np.divmod(seconds // 60, 1440)
        parts = [
            pc.strftime(pa.array(np.arange(part.max() + 1) * unit, pa.timestamp("s")), form).take(
                part
            )
            for part, unit, form in ((days, 86_400, "%d/%m/%Y"), (minutes, 60, "%H:%M"))
        ]
        times = pc.binary_join_element_wise(*parts, " ")
    table = pa.table({"user": users, "item": items, "time": times})
    if path.suffix == ".parquet":
        pa.parquet.write_table(table, path)
    elif path.suffix == ".xlsx":
        table.to_pandas().to_excel(path, index=False, engine="xlsxwriter")
    else:
        pa.csv.write_csv(table, path, pa.csv.WriteOptions(quoting_style="none"))


def time_reading(name, rows, in_python, with_pandas):
    """The score of a row is the number of distinct pairs that were found."""
    with tempfile.TemporaryDirectory() as directory:
        write_log(path := Path(directory, name), rows)
        arguments = str(path), DATE_FORMATS.get(name, "")
        cost = time_command(lambda: run_recsweep("data", path, "--json"))
        record("recsweep data", cost, score=cost.parse_json()["interactions"])
        if with_pandas:
            cost = time_command(lambda: run(sys.executable, SCRIPT, *arguments))
            record("recsweep data", cost, who="pandas", score=int(cost.output))
        if in_python:
            count_pairs = runpy.run_path(str(SCRIPT))["count_pairs"]
            write_log(warm_up := Path(directory, "tiny", name), 200)
            load_data(warm_up, {"date_order": "day-first"})  # imports, on both sides
            count_pairs(str(warm_up), arguments[1])
            cost, data = time_median(lambda: load_data(path))
            record("load_data", cost, score=len(data.histories.items))
            cost, pairs = time_median(lambda: count_pairs(*arguments))
            record("load_data", cost, who="pandas", score=pairs)
