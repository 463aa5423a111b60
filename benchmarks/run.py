"""Time every feature, write the rows to a CSV file and print a summary. Run it again to resume."""

import re
import subprocess
import sys
import time
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path

import results
from jobs import Runner
from measure import DATA_FILES, HERE, make_parser
from plan import Plan
from summary import format_summary, list_misses

PAGE = HERE.parent / "docs" / "benchmarks.md"
PUBLISHED = PAGE.with_suffix(".csv")
MARKED = re.compile(r"(?s)(<!-- make bench -->\n).*(<!-- end -->)")


def read_arguments():
    arguments = make_parser(__doc__)
    arguments.add_argument(
        "only",
        nargs="*",
        help="a part (sweeps, training, models, peers, items, interactive, reading, "
        "gridworld, commands), or a pattern for jobs' names, such as '*-10x-ease-*'",
    )
    arguments.add_argument("--out", type=Path, default=HERE.parent / "bench-results")
    arguments.add_argument("--minutes", type=float, default=60, help="stop after this many")
    arguments.add_argument("--again", action="store_true", help="rerun finished jobs too")
    arguments.add_argument(
        "--cpu-time",
        action="store_true",
        help="for a busy machine: run one job at a time, and report CPU time",
    )
    arguments.add_argument(
        "--publish", action="store_true", help=f"update {PUBLISHED.name} and {PAGE.name}"
    )
    options = arguments.parse_args()
    options.out, options.data = options.out.resolve(), options.data and options.data.resolve()
    for name in ("goodbooks", "ml-100k", "ml-1m") if options.data else ():
        if not (options.data / DATA_FILES[name]).is_file():
            arguments.error(f"{options.data} has no {DATA_FILES[name]}")
    return options


def select_jobs(jobs, patterns):
    matches = {
        pattern: [job for job in jobs if job.part == pattern or fnmatch(job.name, pattern)]
        for pattern in patterns or ["*"]
    }
    if unknown := [pattern for pattern, matched in matches.items() if not matched]:
        sys.exit(f"No part or job is called {unknown[0]!r}.")
    return [job for job in jobs if any(job in matched for matched in matches.values())]


def find_unfinished(jobs, out):
    return [job for job in jobs if (job.load_outcome(out) or {}).get("status") in (None, "failed")]


def get_code_version():
    """The commit, marked if the product's code differs from it."""

    def run_git(*arguments):
        proc = subprocess.run(["git", *arguments], cwd=HERE.parent, capture_output=True, text=True)
        return proc.stdout.strip()

    changed = run_git("status", "--porcelain", "platform", "algos", "envs", "tune_configs")
    return (run_git("describe", "--always") or version("recsweep")) + "-dirty" * bool(changed)


def publish(rows):
    rows = results.merge_rows(results.read(PUBLISHED), rows)
    results.write(rows, PUBLISHED)
    tables = format_summary(rows)
    PAGE.write_text(MARKED.sub(lambda old: f"{old[1]}\n{tables}\n{old[2]}", PAGE.read_text()))


def main():
    options = read_arguments()
    out, deadline = options.out, time.monotonic() + 60 * options.minutes
    runner = Runner(out, deadline, get_code_version(), "cpu" if options.cpu_time else "wall")
    plan = Plan(out, options.data)
    jobs = plan.make_jobs()
    selected = select_jobs(jobs, options.only)
    inputs = {job.input for job in selected}
    stages = [[job for job in stage if job.input in inputs] for stage in plan.make_setup_jobs()]
    for stage in stages:
        runner.run(find_unfinished(stage, out))
    runner.run(selected if options.again else find_unfinished(selected, out))

    rows = results.collect_rows([*plan.make_setup_jobs()[-1], *jobs], out)
    results.write(rows, out / PUBLISHED.name)
    print(format_summary(rows), *list_misses(rows), sep="\n")
    for job in selected:
        if (job.load_outcome(out) or {}).get("status") == "stopped":
            print(f"{job.name} was stopped at its time limit.")
    print(f"\nEvery row is in {out / PUBLISHED.name}.")
    if options.publish:
        publish(rows)
    if remaining := find_unfinished([job for stage in (*stages, selected) for job in stage], out):
        sys.exit(f"{len(remaining)} jobs failed or did not run. The same command resumes them.")


if __name__ == "__main__":
    main()
