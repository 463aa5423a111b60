"""What every benchmark shares: its arguments, time and peak memory, peers, and the table."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEER_PYTHON = HERE.parent / ".venv-peers" / "bin" / "python"
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
DATA_FILES = {
    "ml-100k": "ml-100k/u.data",
    "ml-1m": "ml-1m/ratings_order.dat",
    "goodbooks": "goodbooks/to_read.csv",
    "library": "library-log/interactions_train.csv",
    "amazon-beauty": "amazon-beauty/Beauty.txt",
    "coat": "coat",
}

# A child's peak memory starts at its parent's size, so a small intermediate process spawns it.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as report:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    wall: float = 0.0
    cpu: float = 0.0
    peak_mb: float = 0.0
    """Resident memory; of a command, that of its largest process."""
    output: str = ""

    def scale(self, factor):
        return replace(self, wall=self.wall * factor, cpu=self.cpu * factor)

    def parse_json(self):
        return json.loads(self.output)


def make_parser(description):
    """An argument parser that has `--data`; add to it, then call `parse_args`."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, help="directory of the public data sets")
    return arguments


def find_data(directory, name):
    """The file of a data set under `directory`, or else its name, for `load_data`."""
    return str(directory / DATA_FILES[name]) if directory and name in DATA_FILES else name


@contextmanager
def measure_time():
    """`with measure_time() as cost:` fills in the wall and CPU seconds of the block."""
    cost, wall, cpu = Cost(), time.perf_counter(), time.process_time()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - wall, time.process_time() - cpu


def run(*command, threads=None, cwd=None):
    """The cost and the standard output of a command, in a process of its own."""
    limits = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    with tempfile.NamedTemporaryFile("r") as report, measure_time() as cost:
        process = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, report.name, *map(str, command)],
            capture_output=True,
            text=True,
            env=os.environ | limits,
            cwd=cwd,
        )
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{process.stderr[-3000:]}")
        cpu, peak = map(float, report.read().split())
    return Cost(cost.wall, cpu, peak / RSS_PER_MB, process.stdout)


def run_recsweep(*arguments, threads=None):
    return run(Path(sys.executable).with_name("recsweep"), *arguments, threads=threads)


def run_peer(*arguments, threads=1):
    """Run Python in the peers' environment, in a temporary directory: pass absolute paths."""
    if not PEER_PYTHON.exists():
        sys.exit("Build the peers' environment first: benchmarks/peers/build.sh")
    with tempfile.TemporaryDirectory() as temp_dir:
        return run(PEER_PYTHON, *arguments, threads=threads, cwd=temp_dir)


def print_table(rows, title=""):
    """Print dicts as a Markdown table, under a title that names the machine."""
    print(f"\n{title} ({platform.machine()}, {os.cpu_count()} cores)\n")
    print(format_table(rows), flush=True)


def format_table(rows):
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, *([format_cell(row.get(key, "")) for key in header] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def format_cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)
