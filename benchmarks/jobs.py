"""Runs each job in a separate process, pinned to its cores, and stores its output."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue
from threading import Thread

from measure import HERE, THREAD_VARIABLES
from steps import OUR_NAME, ROW_PREFIX

MAX_CORES = 2
BUSY_SLOWDOWN = 10
# Pins itself before it imports anything that counts the cores.
JOB_SCRIPT = """
import json, os, pkgutil, sys
cores, function, arguments = json.loads(sys.argv[1])
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, cores)
pkgutil.resolve_name(function)(*arguments)
"""


@dataclass(frozen=True)
class Job:
    part: str
    input: str
    subject: str
    function: str
    """As `module:name`."""
    arguments: tuple = ()
    who: str = OUR_NAME
    cores: int = 1
    timeout: int = 100
    """Seconds. A job that exceeds it is killed, and the rows that it has printed are kept."""
    python: Path = field(default=Path(sys.executable))

    @property
    def name(self):
        words = " ".join((self.part, self.input, self.subject, self.who))
        return "-".join("".join(c if c.isalnum() else " " for c in words).lower().split())

    def get_path(self, out):
        return out / "jobs" / f"{self.name}.json"

    def load_outcome(self, out):
        """Return `status` (`ok`, `failed` or `stopped`), `rows` and more; None if not run."""
        return json.loads(self.get_path(out).read_text()) if self.get_path(out).exists() else None


@dataclass
class Runner:
    out: Path
    deadline: float
    version: str
    clock: str
    """`wall`, or `cpu` on a busy machine, where jobs run one at a time and have longer timeouts."""
    _running: set = field(default_factory=set)

    def run(self, jobs):
        """Run `jobs` in order on up to `MAX_CORES` cores. None continues past `deadline`."""
        available = (
            os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(MAX_CORES)
        )
        job_cores, free, threads = sorted(available)[:MAX_CORES], Queue(), []
        for core in job_cores:
            free.put(core)

        def run_job(job, cores):
            try:
                self._run(job, cores)
            finally:
                for core in cores:
                    free.put(core)

        (self.out / "jobs").mkdir(parents=True, exist_ok=True)
        try:
            for job in jobs:
                cores = [free.get() for _ in job_cores[: job.cores]]
                if time.monotonic() >= self.deadline:
                    break
                threads.append(Thread(target=run_job, args=(job, cores), daemon=True))
                threads[-1].start()
                if self.clock == "cpu":
                    threads[-1].join()
            for thread in threads:
                thread.join()
        finally:
            for process in list(self._running):
                self._running.discard(process)
                _kill(process)

    def _run(self, job, cores):
        log, start = job.get_path(self.out).with_suffix(".log"), time.monotonic()
        timeout = job.timeout * (BUSY_SLOWDOWN if self.clock == "cpu" else 1)
        self._running.add(process := _start(job, cores, log, self.out))
        try:
            output, _ = process.communicate(timeout=min(timeout, self.deadline - start))
            status = "failed" if process.returncode else "ok"
        except subprocess.TimeoutExpired:
            _kill(process)
            output, status = process.communicate()[0], "stopped"
        past_deadline = status == "stopped" and time.monotonic() >= self.deadline
        if past_deadline or process not in self._running:
            return
        self._running.discard(process)
        labels = {"part": job.part, "input": job.input, "subject": job.subject, "who": job.who}
        lines, seconds = output.splitlines(), time.monotonic() - start
        rows = [
            labels | json.loads(line[len(ROW_PREFIX) :])
            for line in lines
            if line.startswith(ROW_PREFIX)
        ]
        outcome = {"status": status, "version": self.version, "clock": self.clock, "rows": rows}
        temporary = log.with_suffix(".partial")
        temporary.write_text(json.dumps(outcome, indent=1))
        temporary.replace(job.get_path(self.out))
        hint = f"; see {log}" if status == "failed" else ""
        print(f"{seconds:5.0f} s  {job.name}: {status}{hint}", file=sys.stderr, flush=True)


def _start(job, cores, log, directory):
    environment = os.environ | dict.fromkeys((*THREAD_VARIABLES, "LK_NUM_THREADS"), "1")
    environment["PYTHONPATH"] = os.pathsep.join(map(str, (HERE, HERE / "peers")))
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    call = json.dumps([cores, job.function, job.arguments], default=str)
    with log.open("w") as errors:
        return subprocess.Popen(
            [job.python, "-c", JOB_SCRIPT, call],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=environment,
            cwd=directory,
            start_new_session=True,
        )


def _kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
